//! A database can be opened again as soon as it has been dropped. In sled 0.34.7 a background job
//! may still hold the file, and with it the lock. No release mends this.

use std::{env, fs, process};

#[joggle::test]
fn a_dropped_database_can_be_opened_again() {
    let path = env::temp_dir().join(format!("sled-reopen-{:010}", process::id()));
    let config = || sled::Config::new().path(&path).flush_every_ms(None).segment_size(4096);
    let database = config().open().unwrap();
    for key in 0..200u32 {
        database.insert(key.to_be_bytes(), &[7; 64][..]).unwrap();
    }
    drop(database);
    let reopened = config().open().map(drop);
    fs::remove_dir_all(&path).unwrap();
    reopened.unwrap();
}
