/* timer FILE ROUNDS prints the least CPU seconds that an object takes, and that loading and freeing take. */

#include <lowr.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    static char module[256 << 20];
    FILE *file = count == 3 ? fopen(arguments[1], "rb") : NULL;
    if (!file) return 2;
    size_t size = fread(module, 1, sizeof module, file);
    const char *options[] = {"file_type=obj", "relocation_model=pic", NULL};
    for (int loads = 0; loads < 2; loads++) {
        double least = 1e9;
        for (int round = atoi(arguments[2]); round > 0; round--) {
            double start = now();
            lowr_result *result = loads ? lowr_jit(module, size, options, NULL, NULL) : lowr_compile(module, size, options);
            if (lowr_error(result)) return fprintf(stderr, "%s\n", lowr_error(result)), 1;
            lowr_free(result);
            double time = now() - start;
            least = time < least ? time : least;
        }
        printf("%.9f\n", least);
    }
    return 0;
}
