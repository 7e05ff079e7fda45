/* Another architecture. */
int setup;
