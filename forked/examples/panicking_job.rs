//! Runs one job, or with the argument `cleanup` one cleanup, that panics.
//!
//! It survives as built by default, and aborts when built with `-C panic=abort`.

use joggle_pool::Builder;

fn give_up() {
    joggle_forked::reached();
    panic!("the call gave up");
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().any(|argument| argument == "cleanup") {
        let (service, _wakes) = Builder::new().start_retirement(|()| give_up())?;
        drop(service.reserve()?.own(()));
        service.shutdown()?;
    } else {
        let (pool, mut wakes) = Builder::new().start(|(), _| give_up())?;
        let id = pool.submit(())?;
        while pool.take_now(id)?.is_pending() {
            wakes.wait(None);
        }
    }
    println!("survived");
    Ok(())
}
