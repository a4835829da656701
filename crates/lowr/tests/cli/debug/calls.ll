source_filename = "in.c"
target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)
declare void @llvm.dbg.value(metadata, metadata, metadata)
declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.label(metadata)

define void @f(i64 %first, i64 %second) !dbg !4 {
  %cell = alloca i64
  call void @llvm.dbg.value(metadata i64 %first, metadata !7, metadata !DIExpression()), !dbg !12
  call void @llvm.dbg.value(metadata !DIArgList(i64 %first, i64 %second), metadata !8, metadata !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value)), !dbg !12
  call void @llvm.dbg.declare(metadata ptr %cell, metadata !9, metadata !DIExpression()), !dbg !12
  call void @llvm.dbg.value(metadata i64 7, metadata !10, metadata !DIExpression()), !dbg !12
  store i64 %second, ptr %cell, !dbg !12
  call void @llvm.dbg.label(metadata !11), !dbg !13
  call void @use(ptr %cell), !dbg !13
  ret void, !dbg !13
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "in.c", directory: "/source")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DISubroutineType(types: !6)
!6 = !{null, !3, !3}
!7 = !DILocalVariable(name: "first", arg: 1, scope: !4, file: !1, line: 1, type: !3)
!8 = !DILocalVariable(name: "sum", scope: !4, file: !1, line: 2, type: !3)
!9 = !DILocalVariable(name: "cell", scope: !4, file: !1, line: 2, type: !3)
!10 = !DILocalVariable(name: "seven", scope: !4, file: !1, line: 2, type: !3)
!11 = !DILabel(scope: !4, name: "again", file: !1, line: 3)
!12 = !DILocation(line: 2, column: 3, scope: !4)
!13 = !DILocation(line: 3, column: 3, scope: !4)
