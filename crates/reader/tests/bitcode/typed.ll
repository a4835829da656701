; Typed pointers, which LLVM 15 was the last to write.
source_filename = "typed.c"

; The table of types lists %holder before the %held that it holds.
%held = type { i8, %holder* }
%holder = type { i16, [2 x %held] }

@root = global %held { i8 1, %holder* bitcast (i64* @number to %holder*) }
@number = global i64 2

declare void @llvm.memset.p0i8.i64(i8*, i8, i64, i1)
declare i32 @unprototyped(...)

define i8 @walk(%held* byval(%held) %from, i32 addrspace(257)* %far) {
  %link = getelementptr %held, %held* %from, i64 0, i32 1
  %holder = load %holder*, %holder** %link, align 8
  %byte = getelementptr %holder, %holder* %holder, i64 0, i32 1, i64 1, i32 0
  %raw = bitcast %holder* %holder to i8*
  call void @llvm.memset.p0i8.i64(i8* %raw, i8 0, i64 2, i1 false)
  %count = call i32 bitcast (i32 (...)* @unprototyped to i32 (i8*)*)(i8* %raw)
  store i32 %count, i32 addrspace(257)* %far, align 4
  %value = load i8, i8* %byte, align 1
  ret i8 %value
}
