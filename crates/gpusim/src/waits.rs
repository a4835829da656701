//! Which memory results are still outstanding. Data moves at once; only its use is held to the counters.

use crate::Result;
use crate::decode::Usage;
use crate::wave::{Register, register_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Vector memory loads, and before gfx10 stores too.
    Vector,
    Lds,
    /// Scalar loads, which return in any order.
    Scalar,
    /// On gfx6, stores that have yet to read their data.
    StoreData,
}

const QUEUES: [(Queue, &str); 4] = [
    (Queue::Vector, "a vector memory load"),
    (Queue::Lds, "an LDS operation"),
    (Queue::Scalar, "a scalar load"),
    (Queue::StoreData, "a store to read it"),
];

pub struct Waits {
    issued: [u32; 4],
    finished: [u32; 4],
    /// For each register and queue, the number of the last operation that holds the register.
    holders: Vec<[u32; 4]>,
    /// The operations that were under way during an earlier stall, and so have had time to finish.
    covered: [u32; 4],
    /// Waits for vector memory, and waits for LDS or a scalar load, that no earlier stall covers.
    pub stalls: [u64; 2],
}

impl Waits {
    pub fn new(registers: usize) -> Waits {
        Waits { issued: [0; 4], finished: [0; 4], holders: vec![[0; 4]; registers], covered: [0; 4], stalls: [0; 2] }
    }

    pub fn issue(&mut self, queue: Queue, held: impl IntoIterator<Item = Register>) {
        self.issued[queue as usize] += 1;
        for register in held {
            self.holders[register][queue as usize] = self.issued[queue as usize];
        }
        if queue == Queue::StoreData {
            // expcnt has three bits, and the wave stalls rather than overflow it.
            self.wait(queue, 7);
        }
    }

    /// Waits until at most `count` operations are outstanding.
    pub fn wait(&mut self, queue: Queue, count: u32) {
        if queue != Queue::Scalar || count == 0 {
            let finished = &mut self.finished[queue as usize];
            *finished = self.issued[queue as usize].saturating_sub(count).max(*finished);
            if *finished > self.covered[queue as usize] && queue != Queue::StoreData {
                // Vector memory is the slowest, so all else finishes meanwhile.
                let first = usize::from(queue != Queue::Vector);
                self.stalls[first] += 1;
                self.covered[first..].copy_from_slice(&self.issued[first..]);
            }
        }
    }

    pub fn check(&self, usage: &Usage) -> Result<()> {
        for (index, (queue, what)) in QUEUES.into_iter().enumerate() {
            if self.finished[index] == self.issued[index] {
                continue;
            }
            let held = |register: &&Register| self.holders[**register][index] > self.finished[index];
            let read = usage.reads.iter().find(held).filter(|_| queue != Queue::StoreData);
            // A result may overwrite an earlier one that is sure to arrive first.
            let written = usage.writes.iter().find(held).filter(|_| usage.ordered_in != Some(queue));
            if let Some(&register) = read.or(written) {
                let verb = if read.is_some() { "read" } else { "written" };
                return Err(format!("{} is {verb} before the wait for {what}", register_name(register)));
            }
        }
        Ok(())
    }
}
