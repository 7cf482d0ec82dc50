//! A batch whose commit was acknowledged is there after a restart, whatever the disk did. fjall
//! 3.1.6 ignores the result of writing the batch to its journal.

use fjall::{Database, KeyspaceCreateOptions, PersistMode};
use std::{env, fs, process};

#[joggle::test(faults(disk))]
fn an_acknowledged_batch_survives_a_restart() {
    let path = env::temp_dir().join(format!("joggle-case-fjall-{:010}", process::id()));
    let open = || -> fjall::Result<_> {
        let db = Database::builder(&path).worker_threads(1).open()?;
        let items = db.keyspace("items", KeyspaceCreateOptions::default)?;
        Ok((items, db))
    };
    let value = vec![7; 20_000];
    let stored = open().and_then(|(items, db)| {
        let mut batch = db.batch().durability(Some(PersistMode::SyncAll));
        batch.insert(&items, "key", &value[..]);
        batch.commit()
    });
    // An I/O error is fine at any point. A silent loss is not.
    let read = stored.and_then(|()| open()).and_then(|(items, _db)| items.get("key"));
    let _ = fs::remove_dir_all(&path);
    if let Ok(found) = read {
        assert!(found.is_some_and(|found| *found == value), "an acknowledged batch was lost");
    }
}
