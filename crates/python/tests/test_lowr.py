"""Tests of the installed package."""

import gc
import importlib.metadata
import subprocess
import sys
import threading
import time
import typing
import unittest
import weakref
from ctypes import CFUNCTYPE, c_int, pointer

import lowr

TWICE = "define i32 @twice(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}"


class Compile(unittest.TestCase):
    def test_text_and_bitcode_give_the_same_code(self):
        named = f'source_filename = "twice"\n{TWICE}'
        bitcode = subprocess.run(["llvm-as-22"], input=named.encode(), capture_output=True, check=True).stdout
        objects = {lowr.compile(ir, file_type="obj") for ir in (named, named.encode(), bitcode)}
        self.assertEqual([each[:4] for each in objects], [b"\x7fELF"])
        self.assertIn(b"a0, a0", lowr.compile(TWICE, triple="riscv64", cpu=None))

    def test_every_typed_option_exists(self):
        samples = {bool: [False, True], int: [2], str: [""]}
        for name, hint in typing.get_type_hints(lowr.Options).items():
            kind = typing.get_args(hint)[0]
            for value in samples.get(kind) or typing.get_args(kind):
                target = {"triple": "amdgcn-amd-amdhsa", "cpu": "gfx1100"} if value == "hsaco" else {}
                self.assertIsInstance(lowr.compile("@x = global i8 1", **target, **{name: value}), bytes)

    def test_errors_say_where(self):
        with self.assertRaisesRegex(lowr.Error, "^2:18: ") as caught:
            lowr.compile("\n@x = constant i8 what")
        self.assertEqual((caught.exception.line, caught.exception.column, caught.exception.function), (2, 18, None))
        with self.assertRaises(lowr.Error) as caught:
            lowr.compile('define void @f() { call void asm "nonsense", ""() ret void }', file_type="obj")
        self.assertEqual((caught.exception.line, caught.exception.function), (None, "f"))

    def test_wrong_arguments_are_refused(self):
        self.assertRaisesRegex(TypeError, "not bytearray", lowr.compile, bytearray())
        self.assertRaisesRegex(TypeError, "'features'", lowr.compile, "", features=["+avx"])
        self.assertRaisesRegex(ValueError, "no option 'colour'", lowr.compile, "", colour="red")
        self.assertRaisesRegex(ValueError, "no number of threads", lowr.compile, "", threads=0)
        self.assertRaisesRegex(TypeError, "not str", lowr.Jit, "", {"f": "g"})

    def test_warnings_point_at_the_caller(self):
        for work in (lowr.compile, lowr.Jit):
            with self.assertWarnsRegex(UserWarning, "did you mean 'haswell'") as caught:
                work(TWICE, cpu="haswel")
            self.assertEqual(caught.filename, __file__)

    def test_other_threads_run_meanwhile(self):
        large = "\n".join(TWICE.replace("twice", f"f{number}") for number in range(20_000))
        # With this interval a thread runs only when another gives up the lock.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        for work in (lowr.compile, lowr.Jit):
            thread = threading.Thread(target=work, args=[large])
            thread.start()
            turns = 0
            while thread.is_alive():
                turns += 1
                time.sleep(0.001)
            self.assertGreater(turns, 2)

    def test_the_version_is_that_of_the_wheel(self):
        self.assertEqual(lowr.__version__, importlib.metadata.version("lowr"))


class Jit(unittest.TestCase):
    def test_symbols_come_from_the_table_and_the_process(self):
        module = """@given = external global i32
            @own = global i32 0
            declare i32 @abs(i32)
            define void @f() {
              %x = load i32, ptr @given
              %y = call i32 @abs(i32 %x)
              store i32 %y, ptr @own
              ret void
            }"""
        jit = lowr.Jit(module, {"given": pointer(c_int(-5))})
        jit.function("f", None)()
        self.assertEqual(c_int.from_address(jit.address("own")).value, 5)
        self.assertRaises(KeyError, jit.address, "abs")
        self.assertRaisesRegex(lowr.Error, "'given' is not defined", lowr.Jit, module)

    def test_a_function_keeps_its_module_and_that_its_callbacks(self):
        module = f"""{TWICE}
            @llvm.global_dtors = appending global [1 x {{i32, ptr, ptr}}]
                [{{i32, ptr, ptr}} {{i32 1, ptr @end, ptr null}}]
            declare void @note()
            define void @end() {{ call void @note() ret void }}"""
        events = []
        note = CFUNCTYPE(None)(lambda: events.append("end"))
        twice = lowr.Jit(module, {"note": note}).function("twice", c_int, c_int)
        note = weakref.ref(note)
        gc.collect()
        self.assertEqual((twice(21), events), (42, []))
        del twice
        gc.collect()
        self.assertEqual((events, note()), (["end"], None))
