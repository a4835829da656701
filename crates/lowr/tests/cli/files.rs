//! How the output is written.

use crate::{DATA, Folder, assert_has};

#[test]
fn a_failed_run_leaves_the_old_output() {
    let folder = Folder::with("oops");
    folder.write("in.s", "old");
    folder.fail("lowr in.ll");
    folder.write("in.ll", "@a = constant [100000 x i8] zeroinitializer");
    assert_has(&folder.fail("trap '' XFSZ; ulimit -f 8; lowr in.ll -filetype=obj -o in.s"), "cannot write in.s");
    assert_eq!(folder.read("in.s"), b"old");
    assert_eq!(folder.names(), ["in.ll", "in.s"]);
}

#[test]
fn a_full_disk_is_reported() {
    for line in ["lowr in.ll -o /dev/full", "lowr in.ll -filetype=obj -o - > /dev/full"] {
        assert_has(&Folder::with(DATA).fail(line), "No space left on device");
    }
}

#[test]
fn permissions_follow_the_umask_or_the_old_file() {
    let folder = Folder::with(DATA);
    assert_eq!(folder.run("umask 027; lowr in.ll; stat -c %a in.s"), "640\n");
    assert_eq!(folder.run("chmod 604 in.s; lowr in.ll; stat -c %a in.s"), "604\n");
}

#[test]
fn symbolic_links_are_followed() {
    let folder = Folder::with(DATA);
    folder.run("mkdir links && ln -s ../real.s links/first && ln -s links/first second");
    for _ in ["creates", "replaces"] {
        folder.run(
            "lowr in.ll -o second && test -L second && test -L links/first && grep answer real.s && echo > real.s",
        );
    }
}

#[test]
fn pipes_and_open_descriptors_are_written_in_place() {
    let folder = Folder::with(DATA);
    let expected = folder.run("lowr in.ll -o -");
    assert_eq!(folder.run("mkfifo pipe; cat pipe & lowr in.ll -o pipe; wait; test -p pipe"), expected);
    assert_eq!(folder.run("touch out; exec 3<out; lowr in.ll -o /dev/fd/1 > out; cat <&3"), expected);
}

#[test]
fn large_files_and_pipes_are_read_alike() {
    let folder = Folder::with(format!("{}source_filename = \"a\"\n{DATA}", "; padding\n".repeat(20_000)));
    assert_eq!(folder.run("lowr in.ll -o -"), folder.run("cat in.ll | lowr /dev/stdin -o -"));
}
