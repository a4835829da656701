// What a program takes from its host: start-up and exit, threads, and the libraries that a driver links.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct Noisy {
    const char *name;
    Noisy(const char *name) : name(name) { printf("make %s\n", name); }
    ~Noisy() { printf("drop %s\n", name); }
};

Noisy global("global");
thread_local Noisy local("local");
thread_local int counter = 7;
alignas(256) static thread_local char zeros[300];
alignas(16384) char aligned[3];

// libstdc++ defines this thread-local variable, for `call_once`.
namespace std {
extern __thread void *__once_callable;
}

__attribute__((constructor(200))) static void second() { puts("second"); }
__attribute__((constructor(101))) static void first() { puts("first"); }
__attribute__((destructor(101))) static void last() { puts("last"); }
__attribute__((destructor)) static void sooner() { puts("sooner"); }
__attribute__((weak)) int absent();

extern "C" {
static int chosen(int x) { return x + 1; }
void *choose() { return (void *)chosen; }
int indirect(int) __attribute__((ifunc("choose")));
}
int (*volatile pointer)(int) = indirect;

static void *work(void *) {
    char *volatile place = zeros;
    printf("%s %d %d %ld %p\n", local.name, counter++, zeros[299]++, (long)place % 256, std::__once_callable);
    std::__once_callable = (void *)8;
    return nullptr;
}

int main(int count, char **) {
    atexit([] { puts("atexit"); });
    work(nullptr);
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, work, nullptr);
        pthread_join(thread, nullptr);
    }
    work(nullptr);
    char *volatile place = aligned;
    volatile __int128 wide = (__int128)count << 100;
    fprintf(stdout, "%ld %d %.3f %g\n", (long)place % 16384, !absent, cos(count), (double)(wide / (count + 2)));
    printf("%d %d %d\n", indirect(1), pointer(2), pointer == indirect);
}
