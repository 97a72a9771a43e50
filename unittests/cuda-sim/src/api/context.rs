//! Primary and created contexts, and the calling thread's stack of them.

use super::{Device, Out};
use crate::context::{self, Context, PRINT_LIMIT, STACK};
use crate::dispatch::entry_points;
use crate::objects::{Handle, OBJECTS, new_handle};
use crate::status::{Result, Status, require, require_valid};
use crate::stream::{self, Mark};
use crate::{capture, lifetime};
use std::sync::Once;
use std::sync::atomic::Ordering;

fn wait_for(context: Handle) -> Result {
    stream::tails(|stream| stream.owner.context == context).iter().try_for_each(Mark::wait)
}

fn check_known(handle: Handle) -> Result {
    let objects = OBJECTS.lock();
    require(
        objects.contexts.contains_key(&handle) || objects.is_primary(handle),
        Status::INVALID_CONTEXT,
    )
}

entry_points! { Init:
    fn cuDevicePrimaryCtxRelease_v2(device: Device) {
        let device = device.index()?;
        let mut objects = OBJECTS.lock();
        let handle = objects.primaries[device].handle;
        if objects.primaries[device].references == 1 {
            // A fault ends the wait, and does not stop the release.
            let _ = parking_lot::MutexGuard::unlocked(&mut objects, || wait_for(handle));
        }
        let references = &mut objects.primaries[device].references;
        *references = references.checked_sub(1).ok_or(Status::INVALID_CONTEXT)?;
        if *references == 0 {
            objects.destroy_context(handle);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(device: Device, flags: Out<u32>, is_active: Out<i32>) {
        let primary = &OBJECTS.lock().primaries[device.index()?];
        flags.set(primary.flags).and(is_active.set((primary.references > 0).into()))
    }

    fn cuDevicePrimaryCtxSetFlags_v2(device: Device, flags: u32) {
        require_valid(flags <= 0xff)?;
        OBJECTS.lock().primaries[device.index()?].flags = flags;
        Ok(())
    }

    fn cuCtxDestroy_v2(handle: Handle) {
        check_known(handle)?;
        require(!OBJECTS.lock().is_primary(handle), Status::INVALID_CONTEXT)?;
        // A fault ends the wait, and does not stop the destruction.
        let _ = wait_for(handle);
        OBJECTS.lock().destroy_context(handle);
        STACK.with_borrow_mut(|stack| stack.pop_if(|top| *top == handle));
        Ok(())
    }

    fn cuCtxGetCurrent(handle: Out<Handle>) {
        handle.set(context::current_handle().unwrap_or(0))
    }

    fn cuCtxSetCurrent(handle: Handle) {
        let replacement = Some(handle).filter(|&handle| handle != 0);
        replacement.map_or(Ok(()), check_known)?;
        STACK.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend(replacement);
        });
        Ok(())
    }

    fn cuCtxPushCurrent_v2(handle: Handle) {
        check_known(handle).map(|()| STACK.with_borrow_mut(|stack| stack.push(handle)))
    }

    fn cuCtxPopCurrent_v2(handle: Out<Handle>) {
        handle.set_if_given(
            STACK.with_borrow_mut(|stack| stack.pop()).ok_or(Status::INVALID_CONTEXT)?,
        );
        Ok(())
    }

    fn cuCtxGetDevice(device: Out<i32>) {
        device.set(context::current()?.device as i32)
    }

    fn cuCtxSynchronize() {
        let context = context::current()?;
        capture::forbid_in(context.handle)?;
        let result = wait_for(context.handle);
        context.flush_output();
        result
    }
}

entry_points! { NoFault:
    fn cuDevicePrimaryCtxRetain(out: Out<Handle>, device: Device) {
        static THREAD: Once = Once::new();
        THREAD.call_once(|| lifetime::start_thread("cuda-sim events"));
        let (device, mut objects) = (device.index()?, OBJECTS.lock());
        let handle = objects.primaries[device].handle;
        out.set(handle)?;
        objects.primaries[device].references += 1;
        objects.contexts.entry(handle).or_insert_with(|| Context::new(handle, device));
        Ok(())
    }

    fn cuCtxCreate_v2(out: Out<Handle>, flags: u32, device: Device) {
        let (device, handle) = (device.index()?, new_handle());
        require_valid(flags <= 0xff)?;
        out.set(handle)?;
        OBJECTS.lock().contexts.insert(handle, Context::new(handle, device));
        STACK.with_borrow_mut(|stack| stack.push(handle));
        Ok(())
    }

    fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) {
        let context = context::current()?;
        let peer_device = OBJECTS.lock().contexts.get(&peer).ok_or(Status::INVALID_CONTEXT)?.device;
        require_valid(flags == 0)?;
        require(peer_device != context.device, Status::INVALID_DEVICE)?;
        let mut peers = context.peers.lock();
        require(!peers.contains(&peer), Status::PEER_ACCESS_ALREADY_ENABLED)
            .map(|()| peers.push(peer))
    }

    fn cuCtxGetLimit(value: Out<usize>, limit: u32) {
        value.set(
            *context::current()?
                .limits
                .lock()
                .get(limit as usize)
                .ok_or(Status::UNSUPPORTED_LIMIT)?,
        )
    }

    fn cuCtxSetLimit(limit: u32, value: usize) {
        let (context, limit) = (context::current()?, limit as usize);
        require_valid(limit != PRINT_LIMIT || !context.has_printed.load(Ordering::Relaxed))?;
        *context.limits.lock().get_mut(limit).ok_or(Status::UNSUPPORTED_LIMIT)? = value;
        Ok(())
    }
}
