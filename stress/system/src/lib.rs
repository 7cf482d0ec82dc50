//! A deterministic model of Linux's descriptors, sockets and files.
