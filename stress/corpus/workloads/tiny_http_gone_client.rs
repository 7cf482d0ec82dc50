//! Answering a client that has hung up is no error for the server. tiny_http 0.7.0 ignores such
//! errors while it writes a response, but not when it flushes, so `EPIPE` reaches the caller.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use tiny_http::{Response, Server};

#[joggle::test]
fn answering_a_client_that_hung_up_is_no_error() {
    let server = Server::http("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(server.server_addr()).unwrap();
    let impatient = thread::spawn(move || {
        let request = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";
        client.write_all(request.repeat(3).as_bytes()).unwrap();
    });
    for _ in 0..3 {
        let request = server.recv().unwrap();
        request.respond(Response::from_string("hello")).unwrap();
    }
    impatient.join().unwrap();
}
