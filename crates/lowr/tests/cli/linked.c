// Prints the data of linked.ll.
#include <stdio.h>

extern const int relative[2];
extern const char *const tail;
extern _Thread_local int thread_seven, thread_zero;
extern int second_of_pair, shared, *missing;
int overridden = 1;

void first(void) { printf("first "); }
void second(void) { printf("second "); }
void last(void) { printf("last\n"); }

int main(void) {
    printf("%s %s %s ", (const char *)relative + relative[0], (const char *)relative + relative[1], tail);
    printf("%d %d %d %d %d %d ", thread_seven, thread_zero, second_of_pair, overridden, shared, missing != 0);
}
