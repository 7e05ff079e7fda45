#!/bin/sh
excused=none
