//! Races in Linux and Firefox that have a CVE number, each cut down to the accesses that matter.

use crate::shared::{Int, Mutex, run};

/// What a pointer holds when it points nowhere. Blocks are numbered from 1.
const NULL: i32 = 0;

/// Which of a program's blocks have been freed.
#[derive(Default)]
struct Heap([Int; 2]);

impl Heap {
    fn flag(&self, pointer: i32) -> &Int {
        assert_ne!(pointer, NULL, "a null pointer is used");
        &self.0[pointer as usize - 1]
    }

    fn touch(&self, pointer: i32) {
        assert_eq!(self.flag(pointer).get(), 0, "a block is used after it was freed");
    }

    fn free(&self, pointer: i32) {
        assert_eq!(self.flag(pointer).swap(1), 0, "a block is freed twice");
    }
}

/// A pipe is opened after its last user has released it.
pub(crate) fn cve_2009_3547() {
    fn open(readers: &Mutex<Option<u32>>) {
        *readers.lock().unwrap().as_mut().expect("the pipe is there") += 1;
    }
    run(Mutex::new(Some(0)), &[open, |readers| *readers.lock().unwrap() = None]);
}

/// The page merger sees that its list has an entry, and takes the lock after that has left.
pub(crate) fn cve_2011_2183() {
    #[derive(Default)]
    struct Merger {
        lock: Mutex<()>,
        first: Int,
        cursor: Int,
        heap: Heap,
    }
    fn scan(merger: &Merger) {
        if merger.first.get() == NULL {
            return;
        }
        let mut entry = merger.cursor.get();
        if entry == NULL {
            let _guard = merger.lock.lock().unwrap();
            entry = merger.first.get();
            merger.cursor.set(entry);
        }
        merger.heap.touch(entry);
        let _guard = merger.lock.lock().unwrap();
        merger.cursor.set(NULL);
        merger.first.set(NULL);
    }
    fn exit(merger: &Merger) {
        let _guard = merger.lock.lock().unwrap();
        let entry = merger.first.get();
        if entry != NULL && merger.cursor.get() != entry {
            merger.first.set(NULL);
        }
    }
    run(Merger { first: Int::new(1), ..Merger::default() }, &[scan, exit]);
}

/// A key is revoked between its validation and its reading.
pub(crate) fn cve_2015_7550() {
    type Key = (Int, Mutex<Option<u32>>);
    fn read((is_revoked, payload): &Key) {
        if is_revoked.get() == 0 {
            assert!(payload.lock().unwrap().is_some());
        }
    }
    fn revoke((is_revoked, payload): &Key) {
        let mut payload = payload.lock().unwrap();
        is_revoked.set(1);
        *payload = None;
    }
    run((Int::new(0), Mutex::new(Some(1))), &[read, revoke]);
}

/// The last to leave a run-once frees its lock, though another has yet to count itself in.
pub(crate) fn cve_2016_1972() {
    #[derive(Default)]
    struct Once {
        is_done: Int,
        waiters: Int,
        pointer: Int,
        lock: Mutex<()>,
        heap: Heap,
    }
    fn call(once: &Once) {
        if once.is_done.get() == 1 {
            return;
        }
        once.waiters.add_in_two_steps(1);
        once.heap.touch(once.pointer.get());
        let guard = once.lock.lock().unwrap();
        if once.is_done.get() == 0 {
            once.is_done.set(1);
        }
        once.heap.touch(once.pointer.get());
        drop(guard);
        if once.waiters.add_in_two_steps(-1) == 0 {
            once.heap.free(once.pointer.get());
            once.pointer.set(NULL);
        }
    }
    run(Once { pointer: Int::new(1), ..Once::default() }, &[call, call]);
}

/// A singleton's count and its pointer change in separate steps.
pub(crate) fn cve_2016_1973() {
    #[derive(Default)]
    struct Singleton {
        users: Int,
        instance: Int,
        heap: Heap,
    }
    fn acquire(singleton: &Singleton, own_block: i32) -> i32 {
        let Singleton { users, instance, heap } = singleton;
        if users.get() != 0 {
            if users.add(1) != 1 {
                return instance.get();
            }
            users.add(-1);
        }
        if users.add(1) == 1 {
            instance.swap(own_block);
        } else {
            users.add(-1);
            heap.free(own_block);
        }
        instance.get()
    }
    fn keep(singleton: &Singleton) {
        singleton.heap.touch(acquire(singleton, 1));
    }
    fn borrow(singleton: &Singleton) {
        singleton.heap.touch(acquire(singleton, 2));
        if singleton.users.add(-1) == 0 {
            let old = singleton.instance.swap(NULL);
            if old != NULL {
                singleton.heap.free(old);
            }
        }
    }
    run(Singleton::default(), &[keep, borrow]);
}

/// A task's I/O context is tested and then read, without the lock under which it is cleared.
pub(crate) fn cve_2016_7911() {
    type Task = (Int, Mutex<()>, Heap);
    fn priority((context, _, heap): &Task) {
        if context.get() != NULL {
            heap.touch(context.get());
        }
    }
    fn exit((context, lock, heap): &Task) {
        let guard = lock.lock().unwrap();
        let old = context.get();
        context.set(NULL);
        drop(guard);
        heap.touch(old);
    }
    run((Int::new(1), Mutex::default(), Heap::default()), &[priority, exit]);
}

/// A netlink dump reads which buffer to free after it has let go of the lock.
pub(crate) fn cve_2016_9806() {
    fn dump((allocated, buffer, heap): &(Mutex<i32>, Int, Heap)) {
        let mut allocated = allocated.lock().unwrap();
        *allocated += 1;
        buffer.set(*allocated);
        drop(allocated);
        heap.free(buffer.get());
    }
    run(Default::default(), &[dump, dump]);
}

/// A sequencer port is listed, and so can be deleted, before its creator has finished with it.
pub(crate) fn cve_2017_15265() {
    #[derive(Default)]
    struct Client {
        outer_lock: Mutex<()>,
        listed: Mutex<Option<i32>>,
        heap: Heap,
    }
    fn create(client: &Client) {
        let outer = client.outer_lock.lock().unwrap();
        *client.listed.lock().unwrap() = Some(1);
        drop(outer);
        // It sets the port's type, and then announces its address.
        client.heap.touch(1);
        client.heap.touch(1);
    }
    fn delete(client: &Client) {
        let outer = client.outer_lock.lock().unwrap();
        let found = client.listed.lock().unwrap().take();
        drop(outer);
        found.into_iter().for_each(|port| client.heap.free(port));
    }
    run(Client::default(), &[create, delete]);
}
