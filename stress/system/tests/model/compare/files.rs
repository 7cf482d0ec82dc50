//! Files, directories, links and locks, some of which are on the disk before the script begins.

use super::{Pass, Subject, digest};
use crate::driver::{Kernel, c_path};
use joggle_system::{Errno, Fault};
use libc::*;
use std::ffi::CString;
use std::fs;
use std::path::Path;

const NAMES: [&str; 7] = ["a", "b", "c", "old", "twin", "dir", "link"];
const OFFSETS: [i64; 7] = [0, 1, 100, 4095, 4096, 9000, -1];

const FILES: Subject = Subject { prepare, begin, step };

#[test]
fn files_agree() {
    FILES.assert_agreement();
}

#[test]
fn a_wrong_answer_about_a_file_is_noticed() {
    FILES.assert_notices(Fault::Disk);
}

fn prepare(folder: &Path) {
    fs::write(folder.join("old"), b"0123456789".repeat(600)).unwrap();
    fs::hard_link(folder.join("old"), folder.join("twin")).unwrap();
    fs::create_dir_all(folder.join("dir/dir")).unwrap();
    fs::write(folder.join("dir/a"), "inside").unwrap();
    std::os::unix::fs::symlink("dir", folder.join("link")).unwrap();
}

fn begin(pass: &mut Pass) {
    let answer = pass.open(pass.folder, O_DIRECTORY);
    pass.note_new("open", "the folder", "folder", answer);
}

/// A relative path that cannot lead above the folder's parent.
fn path(pass: &mut Pass) -> CString {
    let names: Vec<_> = (0..pass.pick(&[1, 1, 1, 1, 2, 2, 3])).map(|_| pass.pick(&NAMES)).collect();
    let end = if pass.below(8) == 0 { pass.pick(&["/", "/.", "/.."]) } else { "" };
    c_path(names.join("/") + end)
}

/// What is the same on every file system, and under every umask that spares the owner.
fn summary(status: stat) -> (String, Option<(i64, u64)>) {
    let is_directory = status.st_mode & S_IFMT == S_IFDIR;
    let mode = format!("{:o}", status.st_mode & (S_IFMT | 0o700));
    (mode, (!is_directory).then_some((status.st_size, status.st_nlink)))
}

fn step(pass: &mut Pass) -> Option<()> {
    if pass.below(2) == 0 { step_by_path(pass) } else { step_by_descriptor(pass) }
}

fn step_by_path(pass: &mut Pass) -> Option<()> {
    let (at, one, other) = (pass.any(&["folder"])?.fd, path(pass), path(pass));
    let (first, second) = (one.as_ptr(), other.as_ptr());
    let (what, extra, answer) = match pass.below(20) {
        0..7 => {
            let access = pass.pick(&[O_RDONLY, O_WRONLY, O_RDWR, O_RDWR]);
            let extra =
                [0, 0, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_TRUNC, O_APPEND, O_DIRECTORY, O_PATH];
            let flags = O_NONBLOCK | access | pass.pick(&extra) | pass.pick(&[0, 0, 0, O_NOFOLLOW]);
            let answer = sys!(pass, SYS_openat, at, first, flags, 0o600);
            pass.note_new("open", (one, format_args!("{flags:#o}")), "file", answer);
            return Some(());
        }
        7 | 8 => {
            let flags = pass.pick(&[0, AT_SYMLINK_NOFOLLOW]);
            let answer = pass.stat(at, &one, flags).map(summary);
            pass.note("stat", (one, flags), answer);
            return Some(());
        }
        9 => ("mkdir", 0, sys!(pass, SYS_mkdirat, at, first, 0o700)),
        10 | 11 => {
            let flags = pass.pick(&[0, AT_REMOVEDIR]);
            ("unlink", flags, sys!(pass, SYS_unlinkat, at, first, flags))
        }
        12..15 => {
            let flags = pass.pick(&[0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE]) as c_int;
            let answer = sys!(pass, SYS_renameat2, at, first, at, second, flags);
            // Kernels differ on whether they check a final slash before or after the nesting.
            let has_slash = [&one, &other].iter().any(|path| path.as_bytes().ends_with(b"/"));
            let is_either = has_slash && matches!(answer, Err(Errno(EINVAL | ENOTEMPTY)));
            ("rename", flags, if is_either { Err(Errno(ENOTDIR)) } else { answer })
        }
        15 => {
            let flags = pass.pick(&[0, AT_SYMLINK_FOLLOW]);
            ("link", flags, sys!(pass, SYS_linkat, at, first, at, second, flags))
        }
        16 if !one.as_bytes().ends_with(b".") => {
            ("symlink", 0, sys!(pass, SYS_symlinkat, first, at, second))
        }
        17 => {
            let mut target = [0_u8; 8];
            ("readlink", 0, sys!(pass, SYS_readlinkat, at, first, &raw mut target, target.len()))
        }
        18 => {
            let access = pass.pick(&[F_OK, R_OK | W_OK, X_OK]);
            ("access", access, sys!(pass, SYS_faccessat, at, first, access))
        }
        _ => ("mkfifo", 0, sys!(pass, SYS_mknodat, at, first, S_IFIFO | 0o600, 0)),
    };
    pass.note(what, (one, other, extra), answer);
    Some(())
}

fn step_by_descriptor(pass: &mut Pass) -> Option<()> {
    let (it, offset, length) =
        (pass.any(&["file"])?, pass.pick(&OFFSETS), pass.pick(&[0, 3, 200, 5000]));
    let (fd, mut bytes) = (it.fd, pass.data(&[length]));
    let kind = pass.stat(fd, c"", AT_EMPTY_PATH).ok()?.st_mode & S_IFMT;
    let (what, extra, answer) = match pass.below(22) {
        0 | 1 => ("write", 0, pass.write(fd, &bytes)),
        2 => ("pwrite", 0, sys!(pass, SYS_pwrite64, fd, bytes.as_ptr(), length, offset)),
        3 | 4 => ("read", 0, sys!(pass, SYS_read, fd, bytes.as_mut_ptr(), length)),
        5 | 6 => ("pread", 0, sys!(pass, SYS_pread64, fd, bytes.as_mut_ptr(), length, offset)),
        // Positions in a directory are the file system's own business.
        7 if kind != S_IFDIR => {
            let whence = pass.pick(&[SEEK_SET, SEEK_CUR, SEEK_END]);
            ("lseek", whence, sys!(pass, SYS_lseek, fd, offset, whence))
        }
        8 => ("ftruncate", 0, sys!(pass, SYS_ftruncate, fd, offset)),
        9 => {
            let mode =
                pass.pick(&[0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE]);
            ("fallocate", mode, sys!(pass, SYS_fallocate, fd, mode, offset, length))
        }
        10 | 11 => {
            let operation = pass.pick(&[LOCK_SH, LOCK_EX, LOCK_UN]) | LOCK_NB;
            ("flock", operation, sys!(pass, SYS_flock, fd, operation))
        }
        12..15 => {
            let command = pass.pick(&[F_SETLK, F_OFD_SETLK, F_OFD_SETLK, F_GETLK, F_OFD_GETLK]);
            let kinds = if matches!(command, F_GETLK | F_OFD_GETLK) { 2 } else { 3 };
            let l_type = pass.pick(&[F_RDLCK, F_WRLCK, F_UNLCK][..kinds]) as c_short;
            let mut lock =
                flock { l_type, l_whence: 0, l_start: offset, l_len: length as i64, l_pid: 0 };
            let answer = sys!(pass, SYS_fcntl, fd, command, &raw mut lock);
            let is_free = usize::from(c_int::from(lock.l_type) == F_UNLCK);
            ("fcntl", command * 10 + c_int::from(l_type), answer.map(|_| is_free))
        }
        15 if kind == S_IFREG => {
            let to = pass.any(&["file"])?;
            let mut from = offset.max(0);
            let answer = sys!(pass, SYS_copy_file_range, fd, &raw mut from, to.fd, 0, length, 0);
            pass.note("copy_file_range", (it, offset, to, length), (answer, from));
            return Some(());
        }
        16 => {
            let it = pass.any(&[])?;
            let mut answer = pass.list(it.fd);
            answer.iter_mut().for_each(|names| names.sort());
            pass.note("list", it, answer);
            return Some(());
        }
        17 => {
            let answer = (pass.stat(fd, c"", AT_EMPTY_PATH).map(summary), pass.events(fd));
            pass.note("fstat and poll", it, answer);
            return Some(());
        }
        18 if kind == S_IFREG => {
            let mode = pass.pick(&[0, 0o200, 0o400, 0o700]);
            ("fchmod", mode, sys!(pass, SYS_fchmod, fd, mode))
        }
        19 => ("F_GETFL", 0, sys!(pass, SYS_fcntl, fd, F_GETFL)),
        20 if kind == S_IFREG => {
            let ([reader, writer], to) = (pass.pipe(O_NONBLOCK), pass.any(&["file"])?);
            let sent = sys!(pass, SYS_sendfile, writer, fd, 0, length + 1);
            // Linux lends the file's pages to the pipe, where the model copies them. Only a write to the
            // same file could tell.
            let [source, sink] = [fd, to.fd].map(|fd| pass.stat(fd, c"", AT_EMPTY_PATH).unwrap());
            let is_other_file = sink.st_mode & S_IFMT == S_IFREG && sink.st_ino != source.st_ino;
            let spliced =
                is_other_file.then(|| sys!(pass, SYS_splice, reader, 0, to.fd, 0, 100, 0));
            let left = pass.read(reader, 9000).map(|bytes| digest(&bytes));
            [reader, writer].into_iter().for_each(|end| pass.close(end));
            pass.note("sendfile and splice", (it, length, to), (sent, spliced, left));
            return Some(());
        }
        _ => {
            pass.close_one(it);
            return Some(());
        }
    };
    pass.note(what, (it, offset, length, extra), (answer, digest(&bytes)));
    Some(())
}
