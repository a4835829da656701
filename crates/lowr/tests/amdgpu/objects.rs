//! Descriptors, metadata, listings and loadable code objects.

use object::{Object, ObjectSection};

use super::*;

const MODULE: &str = r#"
    @lds = addrspace(3) global [10 x i32] poison
    @counter = protected addrspace(1) global i32 5
    @zeros = addrspace(1) global [3 x i32] zeroinitializer
    @pointers = internal addrspace(4) constant [2 x ptr addrspace(1)] [ptr addrspace(1) @counter, ptr addrspace(1) @zeros]
    @llvm.compiler.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(3) @lds to ptr)], section "llvm.metadata"
    define internal i32 @f(i32 %n) {
      %slot = alloca [8 x i32], addrspace(5)
      %index = and i32 %n, 1
      %at = getelementptr ptr addrspace(1), ptr addrspace(4) @pointers, i32 %index
      %from = load ptr addrspace(1), ptr addrspace(4) %at
      %x = load i32, ptr addrspace(1) %from
      store volatile i32 %x, ptr addrspace(5) %slot
      %y = load volatile i32, ptr addrspace(1) @zeros
      %z = load volatile i32, ptr addrspace(1) @counter
      %s = add i32 %x, %y
      %r = add i32 %s, %z
      ret i32 %r
    }
    define amdgpu_kernel void @k(ptr addrspace(1) inreg %p) {
      %i = call i32 @llvm.amdgcn.workitem.id.x()
      %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
      %r = call i32 @f(i32 %i)
      store i32 %r, ptr addrspace(1) %at
      ret void
    }
    define weak amdgpu_kernel void @other(ptr addrspace(1) noalias readonly %in, i8 %"y", ptr addrspace(3) align 8 %"a: b;",
        <3 x i16> %"12", ptr addrspace(4) byref([3 x i64]) align 32 %r, ptr noalias writeonly %true) #0
        !reqd_work_group_size !0 !kernel_arg_type !1 !kernel_arg_type_qual !2 {
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %x = load i8, ptr addrspace(4) %hidden
      store i8 %x, ptr addrspace(3) @lds
      ret void
    }
    attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "denormal-fp-math-f32"="preserve-sign" "amdgpu-no-heap-ptr" }
    !0 = !{i32 64, i32 1, i32 1}
    !1 = !{!"int*", !"char", !"float*", !"short3", !"big", !"void*"}
    !2 = !{!"const restrict", !"", !"volatile", !"", !"", !""}
"#;

const SHADERS: &str = "
    define amdgpu_ps float @pixel(i32 inreg %s, <2 x float> %u, <2 x float> %v, float %w) { ret float %w }
    define amdgpu_hs void @hull(<9 x i32> inreg %s) {
      %slot = alloca i32, addrspace(5)
      store volatile i32 1, ptr addrspace(5) %slot
      ret void
    }
    define amdgpu_gfx void @called() { ret void }";

/// The header's flags and the sections that a loader reads.
fn contents(built: &Built) -> (String, Vec<Vec<u8>>) {
    let bytes = std::fs::read(built.path("k.o")).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let section = |name| file.section_by_name(name).map_or(Vec::new(), |section| section.data().unwrap().into());
    (format!("{:?}", file.flags()), [".text", ".rodata", ".note", ".AMDGPU.config", ".data"].map(section).into())
}

fn with_version(version: u32) -> String {
    format!("{MODULE}\n!llvm.module.flags = !{{!9}}\n!9 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}")
}

#[test]
fn a_listing_assembles_to_the_same_object() {
    let more = ["gfx802", "gfx908", "gfx90a +xnack -sramecc", "gfx1030 +wavefrontsize64 +cumode", "gfx11-generic"];
    let mut cases: Vec<_> = CHIPS.into_iter().chain(more).map(|chip| (HSA, chip, MODULE.to_string())).collect();
    cases.extend([400, 500].map(|version| (HSA, "gfx803", with_version(version))));
    for triple in ["amdgcn", "amdgcn-mesa-mesa3d"] {
        cases.extend(["gfx600", "gfx1010"].map(|chip| (triple, chip, format!("{MODULE}{SHADERS}"))));
    }
    for (triple, chip, ir) in cases {
        let built = Built::with(&Options { triple: Some(triple.into()), ..options(chip) }, &ir);
        let symbols = || built.tool("llvm-nm-22 -S --extern-only k.o");
        let direct = (contents(&built), symbols());
        built.assemble(&listing(&ir, &built.options));
        assert_eq!((contents(&built), symbols()), direct, "{triple} {chip}");
    }
}

/// The metadata, without the lines that have any of `words`.
fn notes(built: &Built, words: &[&str]) -> String {
    let text = built.tool("llvm-readelf-22 --notes k.o");
    let lines = text.lines().skip_while(|line| line.trim() != "---");
    lines.filter(|line| !words.iter().any(|word| line.contains(word))).map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_kernels_metadata_is_llcs() {
    let start = MODULE.find("define weak").unwrap();
    let ir = format!("@lds = addrspace(3) global [10 x i32] poison\n{}", &MODULE[start..]);
    let ir = ir.replace("%\"12\"", "%v").replace("%true", "%out").replace("%\"y\"", "%b");
    for chip in ["gfx803", "gfx942", "gfx1100"] {
        let [ours, theirs] = [Built::new(chip, &ir), Built::by_llc(&options(chip), &ir)];
        assert_eq!(notes(&ours, &["gpr_count"]), notes(&theirs, &["gpr_count"]));
        assert_eq!(contents(&ours).0, contents(&theirs).0);
    }
}

#[test]
fn bitcode_gives_what_text_gives() {
    let (built, ir) = (Built::empty(&options("gfx900")), format!("source_filename = \"k\"\n{MODULE}"));
    built.write("k.ll", &ir);
    built.tool("llvm-as-22 k.ll");
    let from_bitcode = lowr::compile(&std::fs::read(built.path("k.bc")).unwrap(), &built.options).unwrap();
    assert_eq!(String::from_utf8(from_bitcode.bytes).unwrap(), listing(&ir, &built.options));
}

#[test]
fn the_graphics_drivers_get_llcs_settings() {
    let ir = "define amdgpu_ps float @pixel(i32 inreg %s, <2 x float> %u, <2 x float> %v, float %w) { ret float %w }
        define amdgpu_gs void @geometry(<9 x i32> inreg %s) { ret void }
        define amdgpu_vs void @vertex(<9 x float> %v) { ret void }
        define amdgpu_cs void @compute() { ret void }";
    for chip in ["gfx1030", "gfx1100 +wavefrontsize64", "gfx1201"] {
        let both = |triple: &str| {
            let options = Options { triple: Some(triple.into()), ..options(chip) };
            [Built::with(&options, ir), Built::by_llc(&options, ir)]
        };
        let [ours, theirs] = both("amdgcn-amd-amdpal");
        let direct = notes(&ours, &[]);
        assert_eq!(notes(&ours, &["gpr_count"]), notes(&theirs, &["gpr_count"]), "{chip}");
        ours.assemble(&listing(ir, &ours.options));
        assert_eq!(notes(&ours, &[]), direct);
        let [ours, theirs] = both("amdgcn").map(|built| contents(&built));
        assert_eq!((&ours.0, &ours.1[3]), (&theirs.0, &theirs.1[3]), "{chip}");
    }
}

#[test]
fn a_code_object_runs_without_a_linker() {
    for chip in ["gfx803", "gfx942", "gfx1201"] {
        let built = Built::new(chip, MODULE);
        built.tool("ld.lld-22 -shared k.o -o linked");
        built.write("k.o", compile(MODULE, &built.options, FileType::Hsaco));
        assert_eq!(built.run(3, &[0; 3]), [10, 5, 10]);
        let exports = |file: &str| {
            let text = built.tool(&format!("llvm-nm-22 -D -S {file}"));
            text.lines().map(|line| line[17..].replace(" B ", " D ")).collect::<Vec<_>>()
        };
        assert_eq!(exports("k.o"), exports("linked"));
        std::fs::rename(built.path("linked"), built.path("k.o")).unwrap();
        assert_eq!(built.run(3, &[0; 3]), [10, 5, 10]);
    }
}

#[test]
fn a_code_object_leaves_only_default_symbols_to_its_loader() {
    let hsaco = Options { file_type: FileType::Hsaco, ..options("gfx900") };
    let using = |declaration: &str| kernel(declaration, "store i32 %x, ptr addrspace(1) @v");
    let built = Built::empty(&hsaco);
    built.write("k.o", compile(&using("@v = external addrspace(1) global i32"), &hsaco, FileType::Hsaco));
    assert!(
        built.tool("llvm-readelf-22 --dyn-relocations k.o").contains("R_AMDGPU_ABS64         0000000000000000 v + 0")
    );
    assert!(refusal(&using("@v = external hidden addrspace(1) global i32"), &hsaco).contains("'v' must be defined"));
}
