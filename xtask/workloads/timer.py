"""timer.py PACKAGE FILE ROUNDS prints the least CPU seconds that an object takes, and that loading and freeing take."""

import sys
import time
import timeit
from pathlib import Path


def with_lowr(ir):
    import lowr

    return lambda: lowr.compile(ir, file_type="obj", relocation_model="pic"), lambda: lowr.Jit(ir)


def with_llvmlite(ir):
    """The target machine and the engine are made once, and no IR pass runs, not even the verifier."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine(opt=2, reloc="pic", codemodel="small")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.create_target_machine(opt=2))
    parse = llvm.parse_assembly if isinstance(ir, str) else llvm.parse_bitcode

    def load():
        module = parse(ir)
        engine.add_module(module)
        engine.finalize_object()
        engine.remove_module(module)

    return lambda: machine.emit_object(parse(ir)), load


package, path, rounds = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
ir = path.read_text() if path.suffix == ".ll" else path.read_bytes()
for work in {"lowr": with_lowr, "llvmlite": with_llvmlite}[package](ir):
    print(min(timeit.repeat(work, timer=time.process_time, repeat=rounds, number=1)))
