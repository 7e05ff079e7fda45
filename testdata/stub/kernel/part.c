int part_slots = LIMIT;
