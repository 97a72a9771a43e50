//! The other tests rely on the mock to notice what a real driver would not survive.

use offload_plugin_sdk::{Launch, MemoryKind, Plugin};

use super::mock::{self, Driver, Model};

#[test]
fn the_mock_complains_of_each_broken_promise() {
    let driver = Driver::new(Model::Timeline);
    let device = mock::Plugin(driver.clone()).adapters().unwrap()[0].open().unwrap();
    let (stream, module) = (device.create_stream().unwrap(), device.load(mock::IMAGE).unwrap());
    let kernel = module.kernel(c"kernel").unwrap().unwrap();
    let [block, _leaked] = [(); 2].map(|()| device.allocate(MemoryKind::Device, 8).unwrap());
    // SAFETY: the mock's kernels and pins touch no memory.
    unsafe {
        let launch = |address| {
            let arguments = mock::arguments(1, address);
            stream.launch(&*kernel, &Launch::new([1; 3], [1; 3], &arguments)).unwrap();
        };
        device.pin(16..32).unwrap();
        launch(block);
        launch(16);
        assert_eq!(driver.take_complaints(), [""; 0]);
        device.free(MemoryKind::Device, block, 8);
        launch(block);
        device.unpin(16..32);
    }
    drop((module, device, stream));
    let expected = [
        "a block is freed under unfinished work",
        "work uses memory that is neither allocated nor pinned",
        "a range is unpinned under unfinished work",
        "a module is unloaded under unfinished work",
        "a kernel outlives its module",
        "an object outlives its device",
        "memory outlives its device",
        "a busy stream is dropped",
    ];
    assert_eq!(driver.take_complaints(), expected);
}
