//! A team's threads: the helpers, and the lookout.
//!
//! Idle helpers poll the *bell*, and look at the boards when it has been rung. A quiet job rings no
//! bell, so it costs its caller no cache miss and no system call. If it turns out long, the caller
//! rings. Since that may be stuck in one long unit, the lookout also does, at its second sight of a job.
//!
//! # Ordering
//! A helper leaves `awake` and then reads the bell; a ringer rings and then reads `awake`. Likewise
//! the lookout clears `is_watching` and then reads the boards, and a caller that is going to sleep
//! joins `waiting_callers` and then reads the seats. All of it is sequentially consistent.

use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use super::board::{Board, Look, Seat};
use super::homes::Homes;
use super::lock;
use crate::{cores, signals, spin};

/// A further caller works alone. With so many, the cores are taken anyway.
const BOARDS_PER_CORE: usize = 4;
/// Each helper that finds work wakes as many again.
const WOKEN_AT_ONCE: usize = 2;
/// A helper without a share of its own in a job lets those that have one go first.
const BEFORE_STANDING_IN: Duration = Duration::from_micros(2);
const BETWEEN_LOOKS: Duration = Duration::from_micros(500);
/// The lookout sleeps after so many looks at which nothing had changed.
const CALM_LOOKS: u32 = 100;

#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
pub struct Crew {
    name: &'static str,
    boards: Box<[Board]>,
    /// No later board has ever had a job.
    used_boards: AtomicUsize,
    /// Here and below, for each helper. Its number in a job is its index and one.
    seats: Box<[Seat]>,
    alarms: Box<[Condvar]>,
    homes: Homes,
    bell: Apart<AtomicU64>,
    /// The helpers that have been started and are not asleep. It is written under the lock.
    awake: AtomicUsize,
    is_watching: AtomicBool,
    lookouts_alarm: Condvar,
    waiting_callers: AtomicUsize,
    helper_left: Condvar,
    is_closing: AtomicBool,
    threads: Apart<Mutex<Threads>>,
}

#[derive(Default)]
struct Threads {
    helpers: Vec<Helper>,
    lookout: Option<JoinHandle<()>>,
}

struct Helper {
    thread: JoinHandle<()>,
    is_asleep: bool,
}

impl Crew {
    pub fn new(name: &'static str, cores: usize) -> Self {
        fn several<T: Default>(count: usize) -> Box<[T]> {
            (0..count).map(|_| T::default()).collect()
        }
        let helpers = cores.saturating_sub(1);
        let (seats, alarms) = (several(helpers), several(helpers));
        let (boards, homes) = (several(BOARDS_PER_CORE * cores), Homes::new(cores));
        Self { name, boards, seats, alarms, homes, ..Self::default() }
    }

    pub fn cores(&self) -> usize {
        self.seats.len() + 1
    }

    pub fn reserve_board(&self) -> Option<&Board> {
        let index = self.boards.iter().position(Board::reserve)?;
        if index >= self.used_boards.load(SeqCst) {
            self.used_boards.fetch_max(index + 1, SeqCst);
        }
        Some(&self.boards[index])
    }

    /// Must follow a caller's opening of its board.
    pub fn call(self: &Arc<Self>) {
        self.homes.take(0);
        self.ring();
    }

    fn ring(self: &Arc<Self>) {
        self.bell.0.fetch_add(1, SeqCst);
        self.recruit();
    }

    /// Must follow the posting of a quiet job. It is false if there can be no lookout.
    #[inline]
    pub fn watch(self: &Arc<Self>) -> bool {
        self.is_watching.load(SeqCst) || self.rouse_lookout()
    }

    /// Returns once no helper is at a board that has been closed.
    pub fn outwait(&self, board: &Board) {
        let mut seats = self.seats.iter().peekable();
        let mut have_left = || {
            while seats.next_if(|seat| !seat.serves(board)).is_some() {}
            seats.peek().is_none()
        };
        if spin::poll_for(spin::BEFORE_SLEEP, || have_left().then_some(())).is_none() {
            self.waiting_callers.fetch_add(1, SeqCst);
            drop(self.helper_left.wait_while(lock(&self.threads.0), |_| !have_left()));
            self.waiting_callers.fetch_sub(1, SeqCst);
        }
    }

    /// Ends the threads. There is no job.
    pub fn disband(&self) {
        let threads = lock(&self.threads.0);
        self.is_closing.store(true, SeqCst);
        drop(threads);
        self.alarms.iter().chain([&self.lookouts_alarm]).for_each(Condvar::notify_one);
        let Threads { helpers, lookout } = std::mem::take(&mut *lock(&self.threads.0));
        for thread in helpers.into_iter().map(|helper| helper.thread).chain(lookout) {
            let _ = thread.join();
        }
    }

    fn used_boards(&self) -> &[Board] {
        &self.boards[..self.used_boards.load(SeqCst)]
    }

    /// Wakes or starts helpers, the lowest first, unless the open jobs have enough.
    fn recruit(self: &Arc<Self>) {
        let missing = || {
            let awake = self.awake.load(SeqCst);
            let open = self.used_boards().iter().filter(|board| board.look().is_open());
            let wanted = || open.map(Board::helpers).sum::<usize>().min(self.seats.len());
            if awake == self.seats.len() { 0 } else { wanted().saturating_sub(awake) }
        };
        for _ in 0..missing().min(WOKEN_AT_ONCE) {
            let mut threads = lock(&self.threads.0);
            if missing() == 0 || self.is_closing.load(Relaxed) {
                return;
            }
            let helpers = &mut threads.helpers;
            let index = helpers.iter().position(|it| it.is_asleep).unwrap_or(helpers.len());
            if let Some(helper) = helpers.get_mut(index) {
                helper.is_asleep = false;
            } else {
                let Some(thread) = self.start(move |crew| crew.help(index)) else { return };
                helpers.push(Helper { thread, is_asleep: false });
            }
            self.awake.fetch_add(1, SeqCst);
            drop(threads);
            self.alarms[index].notify_one();
        }
    }

    /// The caller has the lock, and the crew is not closing.
    fn start(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> Option<JoinHandle<()>> {
        let (crew, builder) = (self.clone(), Builder::new().name(self.name.into()));
        let thread = signals::blocked(|| builder.spawn(move || work(&crew))).ok()?;
        // SAFETY: the thread ends only when the crew is closing, which takes the lock.
        unsafe { cores::unpin(thread.as_pthread_t()) };
        Some(thread)
    }

    fn help(self: &Arc<Self>, index: usize) {
        let mut heard = 0;
        while !self.is_closing.load(Relaxed) {
            self.homes.settle(index + 1, || self.recruit());
            let mut answer_bell = || {
                let rung = self.bell.0.load(SeqCst);
                let is_new = std::mem::replace(&mut heard, rung) != rung;
                let boards = if is_new { self.used_boards() } else { &[] };
                (boards.iter().filter(|board| self.serve(index, board)).count() > 0).then_some(())
            };
            while spin::poll_for(spin::BEFORE_SLEEP, &mut answer_bell).is_some() {}
            self.homes.leave(index + 1);
            self.sleep(index, heard);
        }
    }

    /// Tells whether the helper was of use, or would have been.
    fn serve(self: &Arc<Self>, index: usize, board: &Board) -> bool {
        let (look, has_share) = (board.look(), index < board.helpers());
        let has_changed = || (board.look() != look).then_some(());
        if !look.is_open()
            || !has_share && spin::poll_for(BEFORE_STANDING_IN, has_changed).is_some()
        {
            return false;
        }
        let has_worked = self.seats[index].serve(board, |job| {
            let mut claims = job.shares.claims(index + 1, None);
            let has_work = claims.find_rest().is_some();
            if has_work {
                self.recruit();
                (job.task)(claims);
            }
            has_work
        });
        if self.waiting_callers.load(SeqCst) > 0 {
            drop(lock(&self.threads.0));
            self.helper_left.notify_all();
        }
        has_share || has_worked == Some(true)
    }

    fn sleep(&self, index: usize, heard: u64) {
        let mut threads = lock(&self.threads.0);
        self.awake.fetch_sub(1, SeqCst);
        if self.bell.0.load(SeqCst) != heard || self.is_closing.load(Relaxed) {
            self.awake.fetch_add(1, SeqCst);
            return;
        }
        threads.helpers[index].is_asleep = true;
        let is_left_alone =
            |it: &mut Threads| !self.is_closing.load(Relaxed) && it.helpers[index].is_asleep;
        drop(self.alarms[index].wait_while(threads, is_left_alone));
    }

    #[cold]
    fn rouse_lookout(self: &Arc<Self>) -> bool {
        let mut threads = lock(&self.threads.0);
        if threads.lookout.is_none() {
            threads.lookout = self.start(Self::look_out);
        }
        self.is_watching.store(threads.lookout.is_some(), SeqCst);
        self.lookouts_alarm.notify_one();
        threads.lookout.is_some()
    }

    fn look_out(self: &Arc<Self>) {
        let (mut seen, mut calm) = (vec![Look::default(); self.boards.len()], 0);
        while self.await_next_look() {
            calm += 1;
            for (board, seen) in self.used_boards().iter().zip(&mut seen) {
                let look = board.look();
                if std::mem::replace(seen, look) != look {
                    calm = 0;
                } else if look.is_quiet() && board.open(look) {
                    self.ring();
                }
            }
            if calm == CALM_LOOKS {
                calm = 0;
                self.is_watching.store(false, SeqCst);
                if self.used_boards().iter().any(|board| board.look().is_quiet()) {
                    self.is_watching.store(true, SeqCst);
                }
            }
        }
    }

    /// False if the crew is closing.
    fn await_next_look(&self) -> bool {
        let (alarm, is_open) = (&self.lookouts_alarm, || !self.is_closing.load(Relaxed));
        let is_off_duty = |_: &mut Threads| is_open() && !self.is_watching.load(SeqCst);
        let on_duty = alarm.wait_while(lock(&self.threads.0), is_off_duty);
        let threads = on_duty.unwrap_or_else(PoisonError::into_inner);
        drop(alarm.wait_timeout_while(threads, BETWEEN_LOOKS, |_| is_open()));
        is_open()
    }
}
