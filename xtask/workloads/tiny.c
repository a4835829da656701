/* So small that compiling it measures the cost of starting up. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  long longest = 0;
  for (long start = 1, end = 50000 * atol(argv[1]); start < end; start++) {
    long steps = 0;
    for (long value = start; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
    if (steps > longest) longest = steps;
  }
  printf("%ld\n", longest);
}
