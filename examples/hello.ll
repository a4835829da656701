@format = private constant [18 x i8] c"%d squared is %d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @main() {
entry:
  br label %loop

loop:
  %n = phi i32 [ 1, %entry ], [ %next, %loop ]
  %square = mul i32 %n, %n
  call i32 (ptr, ...) @printf(ptr @format, i32 %n, i32 %square)
  %next = add i32 %n, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %exit, label %loop

exit:
  ret i32 0
}
