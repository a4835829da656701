; -O0 -mcpu=x86-64
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define void @f0(ptr %in, ptr %out) nounwind {
entry:
  %v1 = load i32, ptr %in, align 4
  %v6 = icmp slt i32 %v1, zeroinitializer
  %v9 = sext i32 zeroinitializer to i64
  %v19 = load i64, ptr %out, align 1
  %v23 = select i1 zeroinitializer, i8 -124, i8 zeroinitializer
  %v24 = sub i8 zeroinitializer, -1
  %v26 = load i64, ptr %out, align 8
  %v30 = lshr i64 zeroinitializer, 9
  %v38 = load i64, ptr %out, align 64
  %v44 = load i8, ptr %out, align 1
  %v50 = load i32, ptr %in, align 4
  %v51 = urem i32 %v50, -1756050636
  %v61 = load i64, ptr %out, align 1
  %v66 = zext i1 %v6 to i32
  %v69 = zext i32 %v66 to i64
  %v73 = icmp ult i64 %v9, zeroinitializer
  %v74 = sext i1 %v73 to i32
  %v79 = load i64, ptr %out, align 32
  %v81 = icmp eq i64 zeroinitializer, 0
  %v82 = select i1 %v81, i64 1, i64 zeroinitializer
  %v83 = udiv i64 %v69, %v82
  %v87 = icmp eq i64 %v30, %v61
  %v88 = select i1 %v87, i64 %v26, i64 %v61
  %v90 = icmp slt i64 %v88, 72057594037927937
  %v92 = load i64, ptr %in, align 8
  %v93 = select i1 %v90, i64 %v79, i64 %v92
  %v101 = sub i32 %v51, -256
  store i32 %v1, ptr %out, align 64
  %v103 = zext i1 %v6 to i8
  store i8 %v103, ptr %out, align 4
  store i64 %v19, ptr %out, align 8
  store i8 %v23, ptr %out, align 1
  store i8 %v24, ptr %out, align 2
  store i64 %v38, ptr %out, align 8
  store i8 %v44, ptr %out, align 32
  store i32 %v50, ptr %out, align 4
  store i32 %v74, ptr %out, align 8
  %v117 = getelementptr inbounds nuw i8, ptr %out, i64 1096
  store i64 %v83, ptr %v117, align 8
  store i64 %v93, ptr %out, align 8
  store i32 %v101, ptr %out, align 4
  ret void
}
