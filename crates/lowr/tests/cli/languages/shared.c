// Compiled twice, as a shared library and as its user.
#include <pthread.h>
#include <stdio.h>

#define MODEL(name) __attribute__((tls_model(name)))

extern _Thread_local int general, from_user;
extern _Thread_local int initial MODEL("initial-exec");
extern int copied;
int count(int), chosen(void), replaceable(void), other_name(int), uses_private(void);
void *own_address(void);
__attribute__((weak)) int absent(void);

#ifdef CALLEES
_Thread_local int general = 1, initial MODEL("initial-exec") = 2;
static _Thread_local int local[3] MODEL("local-dynamic") = {3, 4, 5};
__attribute__((visibility("hidden"))) _Thread_local _Alignas(64) long zeroed;
int copied = 10;

int count(int step) {
  general += step, initial += 2 * step, local[step % 3] += 3, local[2]++, zeroed += from_user, copied++;
  return general + initial + local[0] + local[1] + local[2] + zeroed + (long)&zeroed % 64;
}
int other_name(int) __attribute__((alias("count")));

static int picked(void) { return 20; }
static void *resolve(void) { return picked; }
int chosen(void) __attribute__((ifunc("resolve")));
static int chosen_here(void) __attribute__((ifunc("resolve")));

__attribute__((weak)) int replaceable(void) { return 1; }
__attribute__((visibility("hidden"), noinline)) int private(void) { return 300; }
__attribute__((visibility("protected"), noinline)) int protected(void) { return 4000; }
int uses_private(void) { return private() + protected() + replaceable() + chosen_here() + (absent ? absent() : 0); }
void *own_address(void) { return count; }

__attribute__((constructor(200))) static void second(void) { puts("second"); }
__attribute__((constructor(101))) static void first(void) { puts("first"); }
__attribute__((destructor)) static void last(void) { puts("last"); }
#else
_Thread_local int from_user = 7;
static _Thread_local int executable MODEL("local-exec") = 8;

int replaceable(void) { return 2; }
int private(void) { return -1; }
int protected(void) { return -1; }
__attribute__((constructor)) static void third(void) { puts("third"); }

static void *work(void *step) {
  executable += (long)step, general += 100, from_user++;
  int one = count((long)step), two = other_name(1);
  printf("%d %d %d %d %d %d\n", one, two, general, initial, executable, copied);
  return 0;
}

int main(void) {
  pthread_t thread;
  work((void *)1);
  pthread_create(&thread, 0, work, (void *)5);
  pthread_join(thread, 0);
  work((void *)2);
  printf("%d %d %d %d\n", chosen(), uses_private(), own_address() == count, !absent);
}
#endif
