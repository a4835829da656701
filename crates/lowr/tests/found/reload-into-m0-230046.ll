; -O0 -mcpu=gfx1100 -mattr=+wavefrontsize64
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define fastcc { [1 x i63] } @helper1463({ <64 x i1>, i192, <4 x i64>, [1 x <17 x half>] } %param1464, { <2 x i63>, [1 x float] } %param1465, <12 x i1> %param1466, i8 zeroext %param1467, i96 %param1468, <6 x i1> %param1469, double %param1470, <3 x i8> %param1471, float %param1472, i128 %param1473, <4 x i1> %param1474, i32 %param1475, ptr byval([16 x i8]) align 32 %param1476, i32 %param1477, ptr %in, ptr %out) nounwind {
entry:
  %v1478 = extractvalue { <64 x i1>, i192, <4 x i64>, [1 x <17 x half>] } %param1464, 0
  br i1 zeroinitializer, label %block1490, label %block1484, !prof !0
block1490:
  call void @llvm.trap()
  unreachable
block1484:
  store <64 x i1> %v1478, ptr zeroinitializer, align 16
  ret { [1 x i63] } zeroinitializer
}

declare void @llvm.trap()

!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
