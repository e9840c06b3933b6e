char array[1 << 20];
