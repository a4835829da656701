//! Calls in both directions between lowr's objects and those of GCC and clang, on generated C signatures.

use std::fmt::Write;

use fastrand::Rng;

use crate::Folder;

const FUNCTIONS: usize = 60;

const HEADER: &str = "#include <stdarg.h>\n#include <stdio.h>\n\
    typedef int Ints __attribute__((vector_size(16)));\ntypedef double Doubles __attribute__((vector_size(16)));\n\
    #define CHECK(test) if (!(test)) printf(\"line %d: %s\\n\", __LINE__, #test)\n";

/// The first `PROMOTED` change their type as unnamed arguments.
const SCALARS: [&str; 13] = [
    "_Bool",
    "signed char",
    "unsigned short",
    "float",
    "int",
    "long",
    "double",
    "double",
    "long double",
    "__int128",
    "_Complex double",
    "Ints",
    "Doubles",
];
const PROMOTED: usize = 4;

/// A C type, with the path to each scalar that holds a value and the name of its type.
#[derive(Clone)]
struct Shape {
    name: String,
    leaves: Vec<(String, &'static str)>,
}

struct Generator {
    random: Rng,
    declarations: String,
    aggregates: usize,
}

impl Generator {
    fn shape(&mut self, depth: u32, is_unnamed: bool) -> Shape {
        if depth == 0 || self.random.u32(..5) < 3 {
            let name = SCALARS[self.random.usize(if is_unnamed { PROMOTED } else { 0 }..SCALARS.len())];
            let leaves = match name {
                "Ints" => (0..4).map(|lane| (format!("[{lane}]"), "int")).collect(),
                "Doubles" => (0..2).map(|lane| (format!("[{lane}]"), "double")).collect(),
                _ => vec![(String::new(), name)],
            };
            return Shape { name: name.into(), leaves };
        }
        let (is_union, mut body, mut leaves) = (self.random.u32(..5) == 0, String::new(), Vec::new());
        for field in 0..self.random.usize(1..4) {
            let (inner, length) = (self.shape(depth - 1, false), [1, 1, 1, 2, 3][self.random.usize(..5)]);
            _ = write!(body, "{} f{field}[{length}]; ", inner.name);
            for index in (0..length).filter(|_| !is_union || field == 0) {
                leaves.extend(inner.leaves.iter().map(|(path, ty)| (format!(".f{field}[{index}]{path}"), *ty)));
            }
        }
        self.aggregates += 1;
        let name = format!("T{}", self.aggregates);
        _ = writeln!(self.declarations, "typedef {} {{ {body}}} {name};", if is_union { "union" } else { "struct" });
        Shape { name, leaves }
    }

    /// Statements that define `variable` with a random value, and statements that check for that value.
    fn value(&mut self, shape: &Shape, variable: &str) -> (String, String) {
        let (mut set, mut check) = (format!("{} {variable};\n", shape.name), String::new());
        for (path, ty) in &shape.leaves {
            let number = self.random.i32(..);
            let value = match *ty {
                "__int128" => format!("{number} * ((__int128)1 << 70) + 5"),
                "_Complex double" => format!("__builtin_complex({number}.0, 0.5)"),
                _ => format!("({ty})({number} * 1234567L)"),
            };
            _ = writeln!(set, "{variable}{path} = {value};");
            _ = writeln!(check, "CHECK({variable}{path} == {value});");
        }
        (set, check)
    }

    /// Declares a function, and gives its definition and a block that calls it.
    fn function(&mut self, number: usize) -> (String, String) {
        let (named, unnamed) = (self.random.usize(1..12), self.random.usize(..12).saturating_sub(6));
        let (mut params, mut names, mut callee, mut caller) = (Vec::new(), Vec::new(), String::new(), String::new());
        for index in 0..named + unnamed {
            let (shape, name) = (self.shape(2, unnamed != 0 && index + 1 >= named), format!("a{index}"));
            let (set, check) = self.value(&shape, &name);
            if index < named {
                params.push(format!("{} {name}", shape.name));
            } else {
                if index == named {
                    _ = writeln!(callee, "va_list list; va_start(list, a{});", named - 1);
                }
                _ = writeln!(callee, "{0} {name} = va_arg(list, {0});", shape.name);
            }
            (callee, caller) = (callee + &check, caller + &set);
            names.push(name);
        }
        params.extend((unnamed != 0).then(|| "...".into()));
        let result = self.shape(2, false);
        let (set, check) = self.value(&result, "result");
        let head = format!("{} f{number}({})", result.name, params.join(", "));
        _ = writeln!(self.declarations, "{head};");
        let call = format!("{} result = f{number}({});", result.name, names.join(", "));
        (format!("{head} {{\n{callee}{set}return result;\n}}\n"), format!("{{\n{caller}{call}\n{check}}}\n"))
    }
}

fn source(seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), declarations: HEADER.into(), aggregates: 0 };
    let (callees, calls): (String, String) = (0..FUNCTIONS).map(|number| generator.function(number)).unzip();
    let declarations = generator.declarations;
    format!("{declarations}#ifdef CALLEES\n{callees}#else\nint main(void) {{\n{calls}puts(\"done\");\n}}\n#endif\n")
}

#[test]
fn calls_agree_with_other_compilers() {
    for (seed, other, level) in [(1, "gcc -O1", "-O2"), (2, "clang-22 -O2", "-O2"), (3, "gcc", "-O0")] {
        let folder = Folder::with("");
        folder.write("in.c", source(seed));
        for (side, define) in [("callee", "-DCALLEES"), ("caller", "")] {
            folder.run(&format!("{other} -w -c {define} in.c -o other_{side}.o"));
            folder.run(&format!("clang-22 {level} -w -c -emit-llvm {define} in.c -o {side}.bc"));
            folder.run(&format!("{} {level} -filetype=obj {side}.bc", super::LOWR));
        }
        for objects in ["callee.o other_caller.o", "caller.o other_callee.o"] {
            assert_eq!(folder.run(&format!("gcc {objects} && ./a.out")), "done\n", "{objects}, seed {seed}");
        }
    }
}
