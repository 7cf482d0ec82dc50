//! calloop 0.6.4 wakes the loop first and sends second, so the loop can look too early and then
//! sleep with the message unread.

use calloop::EventLoop;
use calloop::channel::{Event, channel};

#[joggle::test]
fn one_message_arrives() {
    let mut event_loop = EventLoop::<bool>::new().unwrap();
    let (sender, receiver) = channel::<()>();
    let on_event = |event, _: &mut (), got: &mut bool| *got |= matches!(event, Event::Msg(()));
    event_loop.handle().insert_source(receiver, on_event).unwrap();
    // The sender comes back alive, since dropping it might wake the loop too.
    let thread = std::thread::spawn(move || sender.send(()).map(|()| sender));
    let mut got = false;
    while !got {
        event_loop.dispatch(None, &mut got).unwrap();
    }
    thread.join().unwrap().unwrap();
}
