//! Where the executable and its shared libraries lie in memory.

use crate::kernel::PAGE;
use libc::{c_int, c_void, dl_phdr_info};
use std::ops::Range;
use std::sync::OnceLock;

/// The segments of the objects that were loaded at start-up.
#[derive(Default)]
pub(crate) struct Objects {
    /// The executable's code.
    pub(crate) program_code: Range<usize>,
    /// The executable's statics.
    pub(crate) program_data: Vec<Range<usize>>,
    /// Where the executable lists the libraries that it needs.
    program_dynamic: usize,
    /// This library's code.
    pub(crate) runtime_code: Range<usize>,
    /// The code that the kernel lends for reading clocks.
    pub(crate) vdso_code: Range<usize>,
    /// The statics of every object but this library.
    pub(super) data: Vec<Range<usize>>,
    /// An upper bound on the size of one thread's thread-locals.
    pub(super) locals_size: usize,
}

pub(crate) fn loaded() -> &'static Objects {
    static OBJECTS: OnceLock<Objects> = OnceLock::new();
    OBJECTS.get_or_init(|| {
        let mut objects = Objects::default();
        // SAFETY: `visit` takes the argument for what it is.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut objects).cast()) };
        objects
    })
}

unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
    // SAFETY: the loader gives a valid description, and `loaded` the place for the result.
    let (info, objects) = unsafe { (&*info, &mut *objects.cast::<Objects>()) };
    // SAFETY: the description has that many headers.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let segments = |kind: u32, flags: u32| {
        let matching =
            headers.iter().filter(move |it| it.p_type == kind && it.p_flags & flags != 0);
        matching.map(|header| {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        })
    };
    let locals = headers.iter().filter(|header| header.p_type == libc::PT_TLS);
    objects.locals_size += locals.map(|it| (it.p_memsz + it.p_align) as usize).sum::<usize>();

    let code =
        segments(libc::PT_LOAD, libc::PF_X).reduce(|a, b| a.start..b.end).unwrap_or_default();
    if code.contains(&(visit as *const () as usize)) {
        objects.runtime_code = code;
        return 0;
    }
    // The loader makes the start of the data read-only once it has filled it in.
    let sealed = segments(libc::PT_GNU_RELRO, u32::MAX).next().unwrap_or_default();
    let unsealed = |data: Range<usize>| match data.contains(&sealed.start) {
        true => (sealed.end / PAGE * PAGE).max(data.start)..data.end,
        false => data,
    };
    let data = segments(libc::PT_LOAD, libc::PF_W).map(unsealed).filter(|data| !data.is_empty());
    // SAFETY: the call takes no pointer.
    let vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
    if objects.program_code.is_empty() {
        (objects.program_code, objects.program_data) = (code, data.clone().collect());
        objects.program_dynamic =
            segments(libc::PT_DYNAMIC, u32::MAX).next().unwrap_or_default().start;
    } else if code.contains(&vdso) {
        objects.vdso_code = code;
    }
    objects.data.extend(data);
    0
}

/// Whether the executable names this library among those that it needs.
pub(crate) fn program_needs(library: &std::ffi::CStr) -> bool {
    const DT_NEEDED: usize = 1;
    const DT_STRTAB: usize = 5;
    // SAFETY: the dynamic section is a list of tags and values that ends with the tag 0. The loader
    // has put the address of its table of strings there.
    unsafe {
        let entries =
            (0..).map(|index| (loaded().program_dynamic as *const [usize; 2]).add(index).read());
        let entries = entries.take_while(|&[tag, _]| tag != 0);
        let values =
            |wanted| entries.clone().filter(move |&[tag, _]| tag == wanted).map(|it| it[1]);
        let strings = values(DT_STRTAB).next().unwrap_or(0);
        values(DT_NEEDED).any(|offset| std::ffi::CStr::from_ptr((strings + offset) as _) == library)
    }
}
