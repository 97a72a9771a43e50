//! Events. HIP's can be recorded again, so each holds the latest of liboffload's.

use std::sync::Arc;

use offload_client as ol;
use parking_lot::Mutex;

use crate::abi::*;
use crate::capture::{Capture, Past};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::handles::Table;
use crate::stream::Stream;

pub struct Event {
    device: &'static Device,
    is_timed: bool,
    latest: Mutex<Option<Arc<Record>>>,
}

struct Record {
    point: ol::Event,
    capture: Option<Arc<Capture>>,
    /// Empty outside a capture.
    past: Past,
}

pub static EVENTS: Table<Event> = Table::new(hipErrorInvalidHandle, hipErrorContextIsDestroyed);

pub fn destroy_all(device: &Device) {
    EVENTS.remove_all(|event| event.device == device);
}

impl Event {
    pub fn new(device: &'static Device, is_timed: bool) -> Self {
        Self { device, is_timed, latest: Mutex::default() }
    }

    pub fn record(&self, stream: &Stream) -> Result {
        ensure!(stream.device == self.device, hipErrorInvalidHandle);
        let capture = stream.capture.get();
        let (point, past) = match &capture {
            Some(it) => (it.record(|| Ok(stream.queue().record()?))?, it.past_of(stream)),
            None if self.is_timed => (stream.submit(ol::Queue::record_timed)?, Past::default()),
            None => (stream.submit(ol::Queue::record)?, Past::default()),
        };
        let _earlier = self.latest.lock().replace(Arc::new(Record { point, capture, past }));
        Ok(())
    }

    /// `None` if it was never recorded. One in a graph stands for no point in time.
    fn in_time(&self) -> Result<Option<Arc<Record>>> {
        let record = self.latest.lock().clone();
        match record.as_ref().and_then(|record| record.capture.as_ref()) {
            Some(capture) => Err(capture.invalidate(hipErrorCapturedEvent)),
            None => Ok(record),
        }
    }

    pub fn is_complete(&self) -> Result<bool> {
        match self.in_time()? {
            Some(record) if !record.point.is_complete()? => Ok(false),
            // Only a sync tells of a failed assert.
            Some(record) => Ok(record.point.sync().map(|()| true)?),
            None => Ok(true),
        }
    }

    pub fn sync(&self) -> Result {
        self.in_time()?.map_or(Ok(()), |record| Ok(record.point.sync()?))
    }

    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        ensure!(
            self.is_timed && start.is_timed && self.device == start.device,
            hipErrorInvalidHandle
        );
        let (start, stop) =
            start.in_time()?.zip(self.in_time()?).ok_or(Error(hipErrorInvalidHandle))?;
        ensure!(start.point.is_complete()? && stop.point.is_complete()?, hipErrorNotReady);
        Ok(stop.point.milliseconds_since(&start.point)?)
    }

    /// Makes a stream's later work wait. For an event of a capture, the stream joins that.
    pub fn hold_back(&self, stream: &Arc<Stream>) -> Result {
        let Some(record) = self.latest.lock().clone() else { return Ok(()) };
        let wait = |queue: ol::Queue| queue.wait_for(&record.point);
        match (&record.capture, stream.capture.get()) {
            (None, None) => stream.submit(wait),
            (Some(its), _) if its.status() == hipStreamCaptureStatusNone => {
                Err(Error(hipErrorCapturedEvent))
            }
            (Some(its), None) => its.admit(stream, wait).map(|()| its.follow(stream, &record.past)),
            (Some(its), Some(own)) if Arc::ptr_eq(its, &own) => {
                its.record(|| Ok(wait(stream.queue())?)).map(|()| its.follow(stream, &record.past))
            }
            (Some(_), Some(own)) => Err(own.invalidate(hipErrorStreamCaptureMerge)),
            (None, Some(_)) if record.point.is_complete()? => Ok(()),
            (None, Some(own)) => Err(own.invalidate(hipErrorStreamCaptureIsolation)),
        }
    }
}
