//! What sets the model's files apart from real ones.

use crate::driver::{Kernel, MACHINE, Model, c_path, error};
use joggle_system::Disk;
use libc::*;
use std::fs;
use std::path::Path;
use std::time::Duration;

fn text(model: &mut Model, path: impl AsRef<Path>) -> String {
    let fd = model.open(path.as_ref(), O_RDONLY).unwrap();
    String::from_utf8(model.read(fd, 1 << 16).unwrap()).unwrap()
}

#[test]
fn a_run_changes_neither_the_disk_nor_the_next_run() {
    let (disk, folder) = (Disk::new(), tempfile::tempdir().unwrap());
    let old = folder.path().join("old");
    fs::write(&old, "real").unwrap();
    // Enough new names to make the cache list the folder.
    for run in 0..20 {
        let mut model = Model::over(disk.clone());
        assert_eq!(text(&mut model, &old), "real");
        let file = model.open(&old, O_WRONLY | O_APPEND).unwrap();
        model.write(file, b" and more").unwrap();
        let new = folder.path().join(format!("new{run}"));
        let [from, to] = [&old, &new].map(c_path);
        sys!(model, SYS_rename, from.as_ptr(), to.as_ptr()).unwrap();
        assert_eq!(text(&mut model, &new), "real and more");
        assert_eq!(model.open(&old, O_RDONLY), error(ENOENT));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read(old).unwrap(), b"real");
}

#[test]
fn times_follow_the_virtual_clock() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let start = MACHINE.wall_start.as_secs() as i64;
    assert_eq!(model.stat(0, &c_path(folder.path()), 0).unwrap().st_mtime, start);
    let file = model.open(folder.path(), O_TMPFILE | O_RDWR).unwrap();
    model.run.now = Duration::from_secs(5);
    model.write(file, b"x").unwrap();
    assert_eq!(model.stat(file, c"", AT_EMPTY_PATH).unwrap().st_mtime, start + 5);
    let times = [0, UTIME_OMIT, 42, 0];
    sys!(model, SYS_utimensat, file, 0, &raw const times, 0).unwrap();
    let status = model.stat(file, c"", AT_EMPTY_PATH).unwrap();
    assert_eq!((status.st_atime, status.st_mtime), (start, 42));
}

#[test]
fn an_unnamed_file_gets_a_name_through_proc() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let file = model.open(folder.path(), O_TMPFILE | O_RDWR).unwrap();
    model.write(file, b"kept").unwrap();
    let [from, to] = [Path::new("/proc/self/fd/3"), &folder.path().join("name")].map(c_path);
    sys!(model, SYS_linkat, AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW)
        .unwrap();
    model.close(file);
    assert_eq!(text(&mut model, folder.path().join("name")), "kept");
}

#[test]
fn the_working_directory_is_the_runs_own() {
    let (mut model, mut buffer) = (Model::new(), [0_u8; 4096]);
    let real = std::env::current_dir().unwrap();
    assert!(text(&mut model, "Cargo.toml").contains("joggle-system"));
    sys!(model, SYS_mkdir, c"made".as_ptr(), 0o777).unwrap();
    sys!(model, SYS_chdir, c"made".as_ptr()).unwrap();
    let length = sys!(model, SYS_getcwd, &raw mut buffer, buffer.len()).unwrap();
    assert_eq!(&buffer[..length], c_path(real.join("made")).as_bytes_with_nul());
    assert_eq!(std::env::current_dir().unwrap(), real);
    assert!(!real.join("made").exists());
}

#[test]
fn a_shared_mapping_agrees_with_reads_and_writes() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("mapped");
    fs::write(&path, "real").unwrap();
    let [file, reader] = [O_RDWR, O_RDONLY].map(|flags| model.open(&path, flags).unwrap());
    assert_eq!(model.system.map(reader as c_int, true, true), error(EACCES));
    model.write(file, b"s").unwrap();
    let real = model.system.map(file as c_int, true, true).unwrap();
    let start = call!(SYS_mmap, 0, 4, PROT_READ | PROT_WRITE, MAP_SHARED, real, 0).make().unwrap();
    model.write(file, b"o").unwrap();
    // SAFETY: the four bytes have just been mapped.
    let seen = unsafe { (start as *mut [u8; 4]).replace(*b"coat") };
    assert_eq!((&seen, text(&mut model, &path).as_str()), (b"soal", "coat"));
    assert_eq!(fs::read(path).unwrap(), b"real");
    call!(SYS_munmap, start, 4).make().unwrap();
}

#[test]
fn the_order_of_a_directory_is_a_choice() {
    let folder = tempfile::tempdir().unwrap();
    ["a", "b", "c"].iter().for_each(|name| fs::write(folder.path().join(name), "").unwrap());
    let orders = [0, 1, 2].map(|choice| {
        let mut model = Model::new();
        model.run.choice = choice;
        let fd = model.open(folder.path(), O_DIRECTORY).unwrap();
        model.list(fd).unwrap().into_iter().map(|(name, _)| name).collect::<String>()
    });
    assert_eq!(orders, ["...abc", "...cba", "...bca"]);
}

#[test]
fn proc_and_sys_show_the_modelled_machine() {
    let mut model = Model::new();
    assert_eq!(text(&mut model, "/sys/devices/system/cpu/online"), "0-2\n");
    assert_eq!(text(&mut model, "/proc/cpuinfo").matches("processor").count(), 3);
    assert_eq!(text(&mut model, "/dev/null"), "");
    assert_eq!(text(&mut model, "/dev/urandom"), "\x04".repeat(1 << 16));
    assert!(text(&mut model, "/proc/self/maps").contains("model"));
    for hidden in ["/proc/self/cgroup", "/proc/77/cgroup", "/sys/fs/cgroup/cpu.max"] {
        assert_eq!(model.open(hidden.as_ref(), O_RDONLY), error(ENOENT));
    }
    assert_eq!(
        model.refusal(call!(SYS_open, c"/proc/self/status".as_ptr(), 0)),
        "/proc/self/status"
    );
    let fd = model.open("/proc/self/fd".as_ref(), O_DIRECTORY).unwrap();
    assert_eq!(model.list(fd).unwrap().len(), 2 + model.system.open_descriptors().count());
}
