//! A TCP link on loopback that breaks when a test says so.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Open,
    /// Nothing passes and nothing fails. What was sent arrives when the link is open again.
    Cut,
    /// Every connection is closed.
    Refusing,
}

pub struct Proxy {
    pub port: u16,
    link: Arc<Link>,
}

struct Link {
    target: watch::Sender<u16>,
    state: watch::Sender<State>,
    last_words: Mutex<Option<&'static str>>,
    pause: Mutex<Duration>,
}

impl Proxy {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            link: Arc::new(Link {
                target: watch::Sender::new(target),
                state: watch::Sender::new(State::Open),
                last_words: Mutex::default(),
                pause: Mutex::default(),
            }),
        };
        let link = proxy.link.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(link.clone().carry(near));
            }
        });
        proxy
    }

    pub fn set(&self, state: State) {
        self.link.state.send_replace(state);
    }

    /// Pauses after each 64 KiB, or less, of an answer.
    pub fn slow_down(&self, pause: Duration) {
        *self.link.pause.lock().unwrap() = pause;
    }

    pub fn point_at(&self, target: u16) {
        self.link.target.send_replace(target);
    }

    /// The request that holds these words gets through. Its answer and all else meet a cut.
    pub fn cut_after(&self, words: &'static str) {
        *self.link.last_words.lock().unwrap() = Some(words);
    }
}

impl Link {
    async fn carry(self: Arc<Self>, mut near: TcpStream) -> std::io::Result<()> {
        let target = *self.target.borrow();
        let mut far = TcpStream::connect(("127.0.0.1", target)).await?;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
        tokio::select! {
            biased;
            () = self.until(State::Refusing) => Ok(()),
            ended = self.pass(from_near, to_far, true) => ended,
            ended = self.pass(from_far, to_near, false) => ended,
        }
    }

    async fn pass(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        outward: bool,
    ) -> std::io::Result<()> {
        let (mut buffer, mut has_cut) = (vec![0; 1 << 16], false);
        loop {
            let length = from.read(&mut buffer).await?;
            let bytes = &buffer[..length];
            if !has_cut {
                self.until(State::Open).await;
            }
            let are_sent =
                |words: &mut &str| memchr::memmem::find(bytes, words.as_bytes()).is_some();
            if outward && self.last_words.lock().unwrap().take_if(are_sent).is_some() {
                has_cut = true;
                self.state.send_replace(State::Cut);
            }
            if bytes.is_empty() {
                return Ok(());
            }
            to.write_all(bytes).await?;
            let pause = *self.pause.lock().unwrap();
            if !outward && !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
    }

    async fn until(&self, wanted: State) {
        let mut state = self.state.subscribe();
        let _ = state.wait_for(|state| *state == wanted).await;
    }
}
