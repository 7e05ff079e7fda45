-- +goose Up
DROP TABLE trusted_trees;
