/* Prints the listing of a function for RISC-V, then runs the same function here. */

#include <lowr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char module[] = "define i32 @twice(i32 %x) {\n"
                             "  %y = add i32 %x, %x\n"
                             "  ret i32 %y\n"
                             "}";

static lowr_result *checked(lowr_result *result) {
    if (lowr_error(result)) {
        fprintf(stderr, "%s\n", lowr_error(result));
        exit(1);
    }
    return result;
}

int main(void) {
    const char *options[] = {"triple=riscv64", "file_type=asm", NULL};
    lowr_result *listing = checked(lowr_compile(module, strlen(module), options));
    fputs(lowr_output(listing, NULL), stdout);
    lowr_free(listing);

    lowr_result *loaded = checked(lowr_jit(module, strlen(module), NULL, NULL, NULL));
    int (*twice)(int) = (int (*)(int))lowr_symbol(loaded, "twice");
    printf("twice(21) = %d\n", twice(21));
    lowr_free(loaded);
    return 0;
}
