// Prints LLVM's declaration of each intrinsic among the arguments that it knows and does not overload.
#include <stdio.h>
#include <string.h>

void *LLVMModuleCreateWithName(const char *);
unsigned LLVMLookupIntrinsicID(const char *, size_t);
int LLVMIntrinsicIsOverloaded(unsigned);
void *LLVMGetIntrinsicDeclaration(void *, unsigned, void *, size_t);
char *LLVMPrintModuleToString(void *);

int main(int count, char **names) {
  void *module = LLVMModuleCreateWithName("");
  for (int index = 1; index < count; index++) {
    unsigned id = LLVMLookupIntrinsicID(names[index], strlen(names[index]));
    if (id && !LLVMIntrinsicIsOverloaded(id)) LLVMGetIntrinsicDeclaration(module, id, NULL, 0);
  }
  puts(LLVMPrintModuleToString(module));
}
