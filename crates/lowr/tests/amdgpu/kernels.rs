//! What a kernel starts with: arguments, ids, LDS and address spaces.

use super::*;

#[test]
fn arguments_of_every_shape_are_read_or_preloaded() {
    let arguments = [
        ("i8", 1, "i8"),
        ("half", 2, "i16"),
        ("<3 x i8>", 4, "i24"),
        ("i64", 8, "i64"),
        ("<3 x i16>", 8, "i48"),
        ("<{ i8, i32 }>", 5, ""),
        ("<2 x i8>", 2, "i16"),
        ("<3 x float>", 16, "i96"),
        ("i16", 2, "i16"),
    ];
    let (mut params, mut body, mut expected) = (String::new(), String::new(), Vec::new());
    let mut passed = Vec::new();
    for (index, (ty, size, bits)) in arguments.into_iter().enumerate() {
        let bytes: Vec<u8> = (0..size).map(|byte| (16 * index + byte + 1) as u8).collect();
        let (take, bits, skipped) = match bits {
            "" => (format!("extractvalue {ty} %a{index}, 1"), "i32", 1),
            _ => (format!("bitcast {ty} %a{index} to {bits}"), bits, 0),
        };
        params += &format!(", {ty} inreg %a{index}");
        body += &format!(
            "%b{index} = {take}\n%w{index} = zext {bits} %b{index} to i128
            %p{index} = getelementptr [4 x i32], ptr addrspace(1) %p, i32 {index}
            store i128 %w{index}, ptr addrspace(1) %p{index}\n"
        );
        let mut wide = bytes[skipped..][..bits[1..].parse::<usize>().unwrap() / 8].to_vec();
        wide.resize(16, 0);
        expected.extend(wide.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)));
        passed.push(bytes);
    }
    let ir = format!("define amdgpu_kernel void @k(ptr addrspace(1) inreg %p{params}) {{ {body} ret void }}");
    for chip in CHIPS {
        let mut launch = launch([1; 3], [1; 3], &vec![7; expected.len()]);
        launch.arguments.extend(passed.iter().cloned().map(Argument::Bytes));
        assert_eq!(Built::new(chip, &ir).launch(launch), expected, "{chip}");
    }
    assert!(listing(&ir, &options("gfx942")).contains(".amdhsa_user_sgpr_kernarg_preload_length 10"));
}

#[test]
fn ids_and_sizes_reach_kernels_and_their_callees() {
    let mut body = String::from(
        "%packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
        %width.at = getelementptr i8, ptr addrspace(4) %packet, i32 4
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %width = load i16, ptr addrspace(4) %width.at
        %groups = load i32, ptr addrspace(4) %hidden
        %wide = zext i16 %width to i32
        %value = mul i32 %wide, %groups
        %n0 = add i32 0, 0\n",
    );
    let ids = ["item.id.x", "item.id.y", "item.id.z", "group.id.x", "group.id.y", "group.id.z"];
    for (index, (name, count)) in ids.into_iter().zip([5, 3, 2, 2, 3, 2]).enumerate() {
        body += &format!(
            "%id{index} = call i32 @llvm.amdgcn.work{name}()
            %m{index} = mul i32 %n{index}, {count}\n%n{} = add i32 %m{index}, %id{index}\n",
            index + 1
        );
    }
    body += "%at = getelementptr i32, ptr addrspace(1) %p, i32 %n6
        %sum = add i32 %value, %n6\nstore i32 %sum, ptr addrspace(1) %at\nret void";
    let direct = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) !reqd_work_group_size !{{i32 5, i32 3, i32 2}} {{ {body} }}"
    );
    let called = format!(
        "define internal void @f(ptr addrspace(1) %p) {{ {body} }}
        define void @g(ptr addrspace(1) %p) {{ call void @f(ptr addrspace(1) %p)\nret void }}
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {{ call void @g(ptr addrspace(1) %p)\nret void }}"
    );
    for (chip, ir) in CHIPS.into_iter().flat_map(|chip| [(chip, &direct), (chip, &called)]) {
        let result = Built::new(chip, ir).launch(launch([2, 3, 2], [5, 3, 2], &[0; 360]));
        assert_eq!(result, (10..370).collect::<Vec<_>>(), "{chip}");
    }
}

#[test]
fn variables_in_lds_do_not_overlap() {
    let names = ["@own", "@shared", "@deep", "@dynamic"];
    let access = |name: &str| {
        format!(
            "define internal ptr addrspace(3) @at.{}(i32 %i) {{
              %at = getelementptr i32, ptr addrspace(3) {name}, i32 %i\nret ptr addrspace(3) %at }}\n",
            &name[1..]
        )
    };
    let declarations = format!(
        "@own = addrspace(3) global [70 x i32] poison
        @other = addrspace(3) global [999 x i8] poison
        @shared = internal addrspace(3) global [71 x i32] undef
        @deep = addrspace(3) global [70 x i32] poison, align 64
        @dynamic = external addrspace(3) global [0 x i32], align 8
        {}
        define amdgpu_kernel void @second() {{
          store i8 1, ptr addrspace(3) @other
          %a = call ptr addrspace(3) @at.shared(i32 0)
          %b = call ptr addrspace(3) @at.dynamic(i32 0)
          ret void
        }}",
        names[1..].iter().map(|name| access(name)).collect::<String>()
    );
    let mut body = String::from("%a0 = getelementptr i32, ptr addrspace(3) @own, i32 %i\n%s0 = add i32 0, 0\n");
    body.extend((1..4).map(|n| format!("%a{n} = call ptr addrspace(3) @at.{}(i32 %i)\n", &names[n][1..])));
    body.extend(
        (0..4).map(|n| format!("%v{n} = lshr i32 %x, {n}\nstore volatile i32 %v{n}, ptr addrspace(3) %a{n}\n")),
    );
    for (n, name) in names.into_iter().enumerate() {
        body += &format!(
            "%b{n} = getelementptr i32, ptr addrspace(3) {name}, i32 %i
            %l{n} = load volatile i32, ptr addrspace(3) %b{n}\n%s{} = xor i32 %s{n}, %l{n}\n",
            n + 1
        );
    }
    let (ir, input) = (kernel(&declarations, &(body + "store i32 %s4, ptr addrspace(1) %at")), random_dwords(70));
    for chip in ["gfx600", "gfx900", "gfx1201"] {
        let result = Built::new(chip, &ir).launch(Launch { dynamic_lds: 280, ..launch([1; 3], [70, 1, 1], &input) });
        assert_eq!(result, input.iter().map(|x| x ^ x >> 1 ^ x >> 2 ^ x >> 3).collect::<Vec<_>>(), "{chip}");
    }
}

#[test]
fn flat_pointers_reach_every_segment_and_keep_null() {
    let body = "%slot = alloca i32, addrspace(5)
        %cell = getelementptr i32, ptr addrspace(3) @lds, i32 %i
        %in.lds = addrspacecast ptr addrspace(3) %cell to ptr
        %in.stack = addrspacecast ptr addrspace(5) %slot to ptr
        %in.global = addrspacecast ptr addrspace(1) %at to ptr
        %odd = trunc i32 %x to i1
        %low = icmp ult i32 %i, 40
        %near = select i1 %odd, ptr %in.lds, ptr %in.stack
        %any = select i1 %low, ptr %near, ptr %in.global
        store i32 1, ptr addrspace(3) %cell
        store i32 2, ptr addrspace(5) %slot
        store i32 3, ptr addrspace(1) %at
        %found = load i32, ptr %any
        %is.shared = call i1 @llvm.amdgcn.is.shared(ptr %any)
        %is.private = call i1 @llvm.amdgcn.is.private(ptr %any)
        %maybe = select i1 %is.shared, ptr %any, ptr null
        %narrow = addrspacecast ptr %maybe to ptr addrspace(3)
        %is.null = icmp eq ptr addrspace(3) %narrow, addrspacecast (ptr null to ptr addrspace(3))
        %again = addrspacecast ptr addrspace(3) %narrow to ptr
        %is.same = icmp eq ptr %again, %maybe
        %a = select i1 %is.private, i32 16, i32 0
        %b = select i1 %is.null, i32 32, i32 0
        %c = select i1 %is.same, i32 %found, i32 0
        %d = or i32 %a, %b
        %r = or i32 %c, %d
        store i32 %r, ptr addrspace(1) %at";
    let ir = kernel("@lds = addrspace(3) global [70 x i32] poison", body);
    check_each(&CHIPS[1..], &ir, |i, x| if i >= 40 { 35 } else { [50, 1][x as usize & 1] });
}

/// gfx6 has no flat instructions, so this compiles only if every space is inferred.
#[test]
fn address_spaces_are_inferred_through_loops_and_copies() {
    let ir = "@lds = addrspace(3) global [280 x i32] poison
        define amdgpu_kernel void @k(ptr %p) {
        entry:
          %slot = alloca [4 x i32], addrspace(5)
          %i = call i32 @llvm.amdgcn.workitem.id.x()
          %at = getelementptr i32, ptr %p, i32 %i
          %x = load i32, ptr %at
          %row = getelementptr [4 x i32], ptr addrspacecast (ptr addrspace(3) @lds to ptr), i32 %i
          br label %loop
        loop:
          %to = phi ptr [%row, %entry], [%next, %loop]
          %n = phi i32 [0, %entry], [%more, %loop]
          %value = add i32 %x, %n
          store i32 %value, ptr %to
          %next = getelementptr i32, ptr %to, i32 1
          %more = add i32 %n, 1
          %done = icmp eq i32 %more, 4
          br i1 %done, label %end, label %loop
        end:
          call void @llvm.memcpy(ptr addrspace(5) align 4 %slot, ptr align 4 %row, i32 16, i1 false)
          %index = and i32 %i, 3
          %from = getelementptr i32, ptr addrspace(5) %slot, i32 %index
          call void @llvm.memmove(ptr align 4 %at, ptr addrspace(5) align 4 %from, i32 4, i1 false)
          ret void
        }";
    check_each(&["gfx600", "gfx1100"], ir, |i, x| x.wrapping_add(i & 3));
}

#[test]
fn a_small_array_with_variable_indices_needs_no_stack() {
    let body = "%array = alloca [5 x float], addrspace(5)
        br label %fill
      fill:
        %n = phi i32 [0, %entry], [%next, %fill]
        %to = getelementptr [5 x float], ptr addrspace(5) %array, i32 0, i32 %n
        %shifted = lshr i32 %x, %n
        store i32 %shifted, ptr addrspace(5) %to
        %next = add i32 %n, 1
        %done = icmp eq i32 %next, 5
        br i1 %done, label %end, label %fill
      end:
        %third = getelementptr i8, ptr addrspace(5) %array, i32 8
        store float 1.0, ptr addrspace(5) %third
        %index = and i32 %i, 3
        %second = getelementptr i8, ptr addrspace(5) %array, i32 4
        %from = getelementptr float, ptr addrspace(5) %second, i32 %index
        %r = load float, ptr addrspace(5) %from
        store float %r, ptr addrspace(1) %at";
    let ir = kernel("", body);
    check_each(&["gfx700", "gfx1100"], &ir, |i, x| if i & 3 == 1 { 1f32.to_bits() } else { x >> ((i & 3) + 1) });
    assert!(listing(&ir, &options("gfx1100")).contains(".amdhsa_private_segment_fixed_size 0"));
}

#[test]
fn pointers_into_buffers_load_and_store() {
    let body = "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %p, i16 0, i64 1960, i32 822243328)
        %start = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)
        %beyond = getelementptr [7 x i32], ptr addrspace(7) %start, i32 %i, i32 7
        %row = getelementptr i32, ptr addrspace(7) %beyond, i32 -7
        %last = getelementptr i8, ptr addrspace(7) %beyond, i32 -3
        %wide = load <6 x float>, ptr addrspace(7) %row, align 4
        %odd = load i21, ptr addrspace(7) %last, align 1
        %bytes = zext i21 %odd to i24
        store i24 %bytes, ptr addrspace(7) %row, align 4
        %second = getelementptr i32, ptr addrspace(7) %row, i32 1
        store <6 x float> %wide, ptr addrspace(7) %second, align 4";
    let input: Vec<u32> = random_dwords(7 * 70).iter().map(|dword| dword >> 3).collect();
    let moved = |row: &[u32]| [&[row[0] & 0xff00_0000 | row[6] >> 8], &row[..6]].concat();
    for chip in ["gfx1010", "gfx1201"] {
        let result = Built::new(chip, &kernel("", body)).run(70, &input);
        assert_eq!(result, input.chunks(7).flat_map(moved).collect::<Vec<_>>(), "{chip}");
    }
}

#[test]
fn only_memory_that_nothing_has_written_is_read_by_the_scalar_unit() {
    let scalar_loads = |attribute: &str, between: &str| {
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) {attribute} %in, i1 %again) {{
              br label %loop
            loop:
              %x = load i32, ptr addrspace(1) %in
              store i32 %x, ptr addrspace(1) %out
              br i1 {between}, label %loop, label %end
            end:
              ret void
            }}"
        );
        !listing(&ir, &options("gfx900")).contains("global_load")
    };
    assert!(scalar_loads("noalias", "%again"));
    assert!(!scalar_loads("", "%again"));
    assert!(!scalar_loads("readonly", "%again"));
}

#[test]
fn what_no_processor_can_run_is_refused() {
    let store = "store i8 1, ptr addrspace(3) @v";
    let cases = [
        (kernel("@v = addrspace(3) global i8 0", store), "'v' is in LDS, and so cannot have an initializer"),
        (kernel("@v = addrspace(3) global [65537 x i8] poison", store), "65537 bytes of LDS are needed"),
        (kernel("", "call amdgpu_kernel void @k(ptr addrspace(1) %p)"), "a kernel or a shader cannot be called"),
        (kernel("", "%a = alloca i32, addrspace(0)"), "an alloca must be in address space 5"),
        (
            kernel("", "%a = alloca [40000 x i32], addrspace(5)\nstore volatile i32 0, ptr addrspace(5) %a"),
            "160000 bytes of stack",
        ),
        ("define amdgpu_kernel i32 @k() { ret i32 0 }".into(), "a kernel cannot return a value"),
        ("define amdgpu_cs_chain void @k() { ret void }".into(), "the calling convention 104"),
    ];
    for (ir, message) in cases {
        let error = refusal(&ir, &options("gfx900"));
        assert!(error.contains(message), "{error}");
    }
}
