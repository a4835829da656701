; Guaranteed tail calls. Each chain is far too long for the stack if one of its calls is not a jump.
@format = private constant [17 x i8] c"%ld %ld %ld %ld\0A\00"
@passed = private constant [39 x i8] c"%ld %g %ld %ld %ld %ld %ld %ld %g %Lg\0A\00"
%Big = type [5 x i64]

declare i32 @printf(ptr, ...)

define tailcc i64 @few(i64 %n, i64 %sum) noinline {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
end:
  ret i64 %sum
more:
  %next = sub i64 %n, 1
  %result = tail call tailcc i64 @many(i64 %next, i64 1, i64 2, i64 3, i64 4, i64 5, i64 %n, i64 %sum, i64 8, i64 9, i64 10)
  ret i64 %result
}

define tailcc i64 @many(i64 %n, i64, i64, i64, i64, i64 %e, i64 %f, i64 %sum, i64, i64, i64 %j) noinline {
  %product = mul i64 %f, %j
  %part = add i64 %product, %e
  %total = add i64 %sum, %part
  %result = musttail call tailcc i64 @few(i64 %n, i64 %total)
  ret i64 %result
}

define i64 @swap(ptr byval(%Big) %a, ptr byval(%Big) %b, i64 %n) noinline {
  %last = getelementptr i64, ptr %a, i64 4
  %old = load i64, ptr %last
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
end:
  ret i64 %old
more:
  %new = add i64 %old, %n
  store i64 %new, ptr %last
  %next = sub i64 %n, 1
  %result = musttail call i64 @keep(ptr byval(%Big) %b, ptr byval(%Big) %a, i64 %next)
  ret i64 %result
}

define i64 @keep(ptr byval(%Big) %a, ptr byval(%Big) %b, i64 %n) noinline {
  %result = musttail call i64 @swap(ptr byval(%Big) %a, ptr byval(%Big) %b, i64 %n)
  ret i64 %result
}

; The call destroys the registers that hold the unnamed arguments.
define i32 @thunk(ptr %text, ...) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i64 1, i64 2, i64 3, i64 4, double 0.0, double 0.0)
  %result = musttail call i32 (ptr, ...) @printf(ptr %text, ...)
  ret i32 %result
}

define ghccc void @machine(ptr %out, i64 %n, i64 %sum, double %step) noinline nounwind {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
end:
  store i64 %sum, ptr %out
  ret void
more:
  %next = sub i64 %n, 1
  %whole = fptosi double %step to i64
  %total = add i64 %sum, %whole
  musttail call ghccc void @machine(ptr %out, i64 %next, i64 %total, double %step)
  ret void
}

; The prologue jumps over two bytes of data.
define i64 @framed() noinline align 8 prefix { i64, ptr } { i64 7, ptr @format } prologue [4 x i8] c"\EB\02AB" {
  %number = load i64, ptr getelementptr (i8, ptr @framed, i64 -16)
  %text = load ptr, ptr getelementptr (i8, ptr @framed, i64 -8)
  %first = load i8, ptr %text
  %data = load i8, ptr getelementptr (i8, ptr @framed, i64 3)
  %bytes = add i8 %first, %data
  %wide = zext i8 %bytes to i64
  %sum = add i64 %number, %wide
  ret i64 %sum
}

define i32 @main() {
  %a = alloca %Big
  %b = alloca %Big
  %out = alloca i64
  store %Big [i64 1, i64 2, i64 3, i64 4, i64 5], ptr %a
  store %Big [i64 6, i64 7, i64 8, i64 9, i64 10], ptr %b
  %chain = call tailcc i64 @few(i64 1000000, i64 0)
  %swapped = call i64 @swap(ptr byval(%Big) %a, ptr byval(%Big) %b, i64 1000000)
  call ghccc void @machine(ptr %out, i64 1000000, i64 0, double 3.0)
  %stored = load i64, ptr %out
  %around = call i64 @framed()
  call i32 (ptr, ...) @thunk(ptr @passed, i64 1, double 2.5, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, double 9.5, x86_fp80 0xK4000C000000000000000)
  call i32 (ptr, ...) @printf(ptr @format, i64 %chain, i64 %swapped, i64 %stored, i64 %around)
  ret i32 0
}
