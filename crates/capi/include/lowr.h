/* lowr: compiles LLVM IR to an object file, a listing, or code in this process.
 *
 * There is no global state. Any thread may call any function, and several may read one result at once. */

#ifndef LOWR_H
#define LOWR_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a compilation gives, whether or not it succeeds. It owns whatever the functions below return of it. */
typedef struct lowr_result lowr_result;

/* Gives the address of a symbol that a module needs, or NULL to have it looked up in the process. */
typedef const void *lowr_resolver(void *context, const char *name);

/* Such as "0.1.0". */
const char *lowr_version(void);

/* Compiles the `size` bytes at `ir`, which are text or bitcode. Never returns NULL.
 *
 * `options` is NULL, or strings such as "file_type=obj" and "cpu=native" with a NULL after the last. */
lowr_result *lowr_compile(const void *ir, size_t size, const char *const *options);

/* Compiles a module, loads it into this process and runs its constructors. Never returns NULL.
 *
 * `resolver` may be NULL. It is called only before this returns, on the same thread. */
lowr_result *lowr_jit(const void *ir, size_t size, const char *const *options, lowr_resolver *resolver, void *context);

/* The message of the error, or NULL on success. */
const char *lowr_error(const lowr_result *result);

/* The warning of this index, or NULL past the last. */
const char *lowr_warning(const lowr_result *result, size_t index);

/* The output of a successful lowr_compile, or else NULL. Stores its size, unless `size` is NULL.
 * A zero follows it, so a listing is a string. */
const char *lowr_output(const lowr_result *result, size_t *size);

/* The address of a function or variable that a successful lowr_jit has defined, or else NULL. */
void *lowr_symbol(const lowr_result *result, const char *name);

/* Frees a result, or does nothing for NULL. A loaded module runs its destructors, and its code is unmapped. */
void lowr_free(lowr_result *result);

#ifdef __cplusplus
}
#endif

#endif
