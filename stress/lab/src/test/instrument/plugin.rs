//! A library that is preloaded into the compiler, to cover what LLVM's `tsan` pass overlooks.
//!
//! It is no part of the command, which compiles this file by itself, once for each toolchain. It
//! takes the place of three functions of LLVM's C interface, through which rustc emits code:
//!
//! | The pass | So the plugin |
//! |---|---|
//! | skips `fetch_max` and `fetch_min` | calls a hook in their place |
//! | treats a weak compare-and-swap as a strong one | lets the runtime say that it failed |
//! | cannot read inline assembly | adds the synchronisation that the assembly has |

#![allow(non_snake_case)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

/// Any of LLVM's handles: a builder, module, type or value.
type Ref = *mut c_void;

const NO_NAME: *const c_char = c"".as_ptr();
// From llvm-c/Core.h.
const ADD: c_uint = 1;
const SEQ_CST: c_uint = 7;
const EQUAL: c_uint = 32;
const WEAK_ANY_LINKAGE: c_uint = 5;
const FUNCTION_INDEX: c_uint = c_uint::MAX;

/// LLVM's own functions. They are looked up on first use, because the compiler's children, such as
/// the linker, inherit this library and may have no LLVM.
mod llvm {
    use super::*;

    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;

    macro_rules! functions {
        ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
            pub unsafe fn $name($($argument: $type),*) -> $result {
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                static FUNCTION: OnceLock<Function> = OnceLock::new();
                let function = FUNCTION.get_or_init(|| {
                    let name = concat!("LLVM", stringify!($name), "\0");
                    // SAFETY: the name ends with a NUL, and the type is that of LLVM's header.
                    let found: Option<Function> =
                        unsafe { std::mem::transmute(dlsym(RTLD_NEXT, name.as_ptr().cast())) };
                    found.unwrap_or_else(|| panic!("this LLVM has no {name}"))
                });
                // SAFETY: the caller passes live handles of the right kinds.
                unsafe { function($($argument),*) }
            }
        )*};
    }

    functions! {
        AddAttributeAtIndex(function: Ref, index: c_uint, attribute: Ref) -> ();
        AddFunction(module: Ref, name: *const c_char, ty: Ref) -> Ref;
        AddGlobal(module: Ref, ty: Ref, name: *const c_char) -> Ref;
        BuildAnd(builder: Ref, left: Ref, right: Ref, name: *const c_char) -> Ref;
        BuildAtomicRMW(builder: Ref, op: c_uint, at: Ref, value: Ref, order: c_uint, local: c_int) -> Ref;
        BuildCall2(builder: Ref, ty: Ref, callee: Ref, args: *const Ref, count: c_uint, name: *const c_char) -> Ref;
        BuildCallWithOperandBundles(builder: Ref, ty: Ref, callee: Ref, args: Ref, count: c_uint, bundles: Ref, bundle_count: c_uint, name: *const c_char) -> Ref;
        BuildExtractValue(builder: Ref, aggregate: Ref, index: c_uint, name: *const c_char) -> Ref;
        BuildFence(builder: Ref, order: c_uint, local: c_int, name: *const c_char) -> Ref;
        BuildICmp(builder: Ref, predicate: c_uint, left: Ref, right: Ref, name: *const c_char) -> Ref;
        ConstInt(ty: Ref, value: u64, signed: c_int) -> Ref;
        CreateBuilderInContext(context: Ref) -> Ref;
        CreateEnumAttribute(context: Ref, kind: c_uint, value: u64) -> Ref;
        DisposeBuilder(builder: Ref) -> ();
        FunctionType(result: Ref, parameters: *const Ref, count: c_uint, variadic: c_int) -> Ref;
        GetBasicBlockParent(block: Ref) -> Ref;
        GetEnumAttributeKindForName(name: *const c_char, length: usize) -> c_uint;
        GetGlobalParent(global: Ref) -> Ref;
        GetInlineAsmAsmString(assembly: Ref, length: *mut usize) -> *const u8;
        GetInsertBlock(builder: Ref) -> Ref;
        GetIntTypeWidth(ty: Ref) -> c_uint;
        GetModuleContext(module: Ref) -> Ref;
        GetNamedFunction(module: Ref, name: *const c_char) -> Ref;
        GetNamedGlobal(module: Ref, name: *const c_char) -> Ref;
        GetWeak(instruction: Ref) -> c_int;
        Int32TypeInContext(context: Ref) -> Ref;
        IsAAtomicCmpXchgInst(value: Ref) -> Ref;
        IsAInlineAsm(value: Ref) -> Ref;
        PositionBuilderBefore(builder: Ref, instruction: Ref) -> ();
        SetInitializer(global: Ref, value: Ref) -> ();
        SetLinkage(global: Ref, linkage: c_uint) -> ();
        TypeOf(value: Ref) -> Ref;
        VoidTypeInContext(context: Ref) -> Ref;
    }
}

/// A builder that stands within a function, and what it belongs to.
struct Site {
    builder: Ref,
    module: Ref,
    context: Ref,
}

// SAFETY, for all the blocks below: each handle comes from rustc or from LLVM, and belongs to the
// module that this thread is building.
impl Site {
    unsafe fn of(builder: Ref) -> Self {
        unsafe {
            let function = llvm::GetBasicBlockParent(llvm::GetInsertBlock(builder));
            let module = llvm::GetGlobalParent(function);
            Self { builder, module, context: llvm::GetModuleContext(module) }
        }
    }

    fn int32(&self, value: u64) -> Ref {
        unsafe { llvm::ConstInt(llvm::Int32TypeInContext(self.context), value, 0) }
    }

    /// Emits a call of the runtime's function `name`.
    unsafe fn call(&self, name: &CStr, result: Ref, arguments: &[Ref]) -> Ref {
        unsafe {
            let types: Vec<_> = arguments.iter().map(|&value| llvm::TypeOf(value)).collect();
            let count = arguments.len() as c_uint;
            let ty = llvm::FunctionType(result, types.as_ptr(), count, 0);
            let mut hook = llvm::GetNamedFunction(self.module, name.as_ptr());
            if hook.is_null() {
                hook = llvm::AddFunction(self.module, name.as_ptr(), ty);
                let kind = llvm::GetEnumAttributeKindForName(c"nounwind".as_ptr(), 8);
                let never_unwinds = llvm::CreateEnumAttribute(self.context, kind, 0);
                llvm::AddAttributeAtIndex(hook, FUNCTION_INDEX, never_unwinds);
            }
            llvm::BuildCall2(self.builder, ty, hook, arguments.as_ptr(), count, NO_NAME)
        }
    }

    /// Emits an update of one word that all atomic assembly shares, which orders it all.
    unsafe fn update_shared_word(&self) {
        let name = c"__joggle_atomic_assembly".as_ptr();
        unsafe {
            let mut word = llvm::GetNamedGlobal(self.module, name);
            if word.is_null() {
                word = llvm::AddGlobal(self.module, llvm::Int32TypeInContext(self.context), name);
                llvm::SetInitializer(word, self.int32(0));
                llvm::SetLinkage(word, WEAK_ANY_LINKAGE);
            }
            llvm::BuildAtomicRMW(self.builder, ADD, word, self.int32(1), SEQ_CST, 0);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMBuildAtomicRMW(
    builder: Ref,
    operation: c_uint,
    address: Ref,
    value: Ref,
    order: c_uint,
    local: c_int,
) -> Ref {
    let name = match operation {
        7 => "max",
        8 => "min",
        9 => "umax",
        10 => "umin",
        _ => {
            return unsafe {
                llvm::BuildAtomicRMW(builder, operation, address, value, order, local)
            };
        }
    };
    unsafe {
        let (site, ty) = (Site::of(builder), llvm::TypeOf(value));
        let hook = format!("__tsan_atomic{}_fetch_{name}", llvm::GetIntTypeWidth(ty));
        // LLVM numbers Relaxed, Acquire, Release, AcqRel and SeqCst 2 higher than the hooks do.
        let order = site.int32(u64::from(order) - 2);
        site.call(&CString::new(hook).unwrap_or_default(), ty, &[address, value, order])
    }
}

/// rustc takes a compare-and-swap's flag of success from field 1 of its result, just after it.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMBuildExtractValue(
    builder: Ref,
    aggregate: Ref,
    index: c_uint,
    name: *const c_char,
) -> Ref {
    unsafe {
        let field = llvm::BuildExtractValue(builder, aggregate, index, name);
        let is_exchange = index == 1 && !llvm::IsAAtomicCmpXchgInst(aggregate).is_null();
        if !is_exchange || llvm::GetWeak(aggregate) == 0 {
            return field;
        }
        let after = Site::of(builder);
        let before = Site { builder: llvm::CreateBuilderInContext(after.context), ..after };
        llvm::PositionBuilderBefore(before.builder, aggregate);
        before.call(c"__tsan_atomic_weak_begin", llvm::VoidTypeInContext(after.context), &[]);
        llvm::DisposeBuilder(before.builder);

        let zero = after.int32(0);
        let failed = after.call(c"__tsan_atomic_weak_failed", llvm::TypeOf(zero), &[]);
        let went_ahead = llvm::BuildICmp(builder, EQUAL, failed, zero, NO_NAME);
        llvm::BuildAnd(builder, field, went_ahead, NO_NAME)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMBuildCallWithOperandBundles(
    builder: Ref,
    ty: Ref,
    callee: Ref,
    arguments: Ref,
    count: c_uint,
    bundles: Ref,
    bundle_count: c_uint,
    name: *const c_char,
) -> Ref {
    unsafe {
        let call = || {
            llvm::BuildCallWithOperandBundles(
                builder,
                ty,
                callee,
                arguments,
                count,
                bundles,
                bundle_count,
                name,
            )
        };
        if llvm::IsAInlineAsm(callee) == null_mut() {
            return call();
        }
        let mut length = 0;
        let text = llvm::GetInlineAsmAsmString(callee, &mut length);
        let text = if length == 0 { &[] } else { std::slice::from_raw_parts(text, length) };
        match Assembly::classify(&String::from_utf8_lossy(text).to_lowercase()) {
            Assembly::Ordinary => call(),
            Assembly::Fence => {
                llvm::BuildFence(builder, SEQ_CST, 0, NO_NAME);
                call()
            }
            Assembly::Atomic => {
                let site = Site::of(builder);
                site.update_shared_word();
                llvm::BuildFence(builder, SEQ_CST, 0, NO_NAME);
                let result = call();
                site.update_shared_word();
                result
            }
        }
    }
}

/// How a piece of x86 assembly synchronises.
enum Assembly {
    Ordinary,
    /// `mfence`, or the `lock not` on a spare word that is cheaper.
    Fence,
    /// An atomic operation whose address and ordering are unknown.
    Atomic,
}

impl Assembly {
    fn classify(text: &str) -> Self {
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let has = |word| text.split(|c: char| !c.is_ascii_alphanumeric()).any(|it| it == word);
        let on_memory = |mnemonic| {
            lines.iter().any(|line| line.starts_with(mnemonic) && line.contains(['[', '(']))
        };
        // By itself, an aligned vector move is how a 128-bit atomic is loaded or stored.
        let is_wide_access = lines.len() <= 2 && on_memory("vmovdqa");
        if lines.len() == 1 && has("lock") && has("not") {
            Self::Fence
        } else if has("lock") || on_memory("xchg") || is_wide_access {
            Self::Atomic
        } else if has("mfence") {
            Self::Fence
        } else {
            Self::Ordinary
        }
    }
}
