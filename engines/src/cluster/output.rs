//! A client's standard output, whose clean end proves that nothing is missing.

use std::io;
use std::pin::Pin;

use bytes::Bytes;
use futures::stream;
use tokio::io::AsyncRead;
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio_util::io::StreamReader;

use crate::MaybeCut;

/// How many pieces, each of 32 KiB at most, may wait to be read.
const BACKLOG: usize = 4096;

enum Piece {
    Bytes(Bytes),
    End,
    MaybeCut,
}

/// The writing end. Unless it is told that the output [has ended](Self::end) and is whole, the reader
/// gets an error after the last byte.
pub(super) struct Feed(Option<mpsc::Sender<Piece>>);

pub(super) fn channel() -> (Feed, Pin<Box<dyn AsyncRead + Send>>) {
    let (sender, mut receiver) = mpsc::channel(BACKLOG);
    let mut ended = false;
    let pieces = stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|piece| match piece {
            Some(Piece::Bytes(bytes)) => Some(Ok(bytes)),
            Some(Piece::MaybeCut) => Some(Err(io::Error::other(MaybeCut))),
            None if !ended => Some(Err(io::Error::other("the client's output broke off"))),
            Some(Piece::End) | None => {
                ended = true;
                None
            }
        })
    });
    (Feed(Some(sender)), Box::pin(StreamReader::new(pieces)))
}

impl Feed {
    /// Never waits for the reader: Docker silently drops the last output of a process whose
    /// stream is held up, so a reader that falls too far behind gets an error instead.
    pub(super) fn push(&mut self, bytes: Bytes) {
        self.send(Piece::Bytes(bytes));
    }

    pub(super) fn end(mut self, is_whole: bool) {
        self.send(if is_whole { Piece::End } else { Piece::MaybeCut });
    }

    fn send(&mut self, piece: Piece) {
        if let Some(Err(TrySendError::Full(_))) = self.0.as_ref().map(|it| it.try_send(piece)) {
            self.0 = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    async fn read(pieces: usize, end: fn(Feed)) -> (usize, bool) {
        let (mut feed, mut reader) = channel();
        (0..pieces).for_each(|_| feed.push(Bytes::from_static(b"x")));
        end(feed);
        let mut bytes = Vec::new();
        let clean = reader.read_to_end(&mut bytes).await.is_ok();
        (bytes.len(), clean)
    }

    #[tokio::test]
    async fn only_output_that_is_whole_ends_cleanly() {
        assert_eq!(read(3, |feed| feed.end(true)).await, (3, true));
        assert_eq!(read(3, |feed| feed.end(false)).await, (3, false));
        assert_eq!(read(3, drop).await, (3, false));
        assert_eq!(read(BACKLOG + 1, |feed| feed.end(true)).await, (BACKLOG, false));
    }
}
