//! Launches with a pointer to each argument, and cooperative launches.

use super::introspection::parameters_of;
use super::launch::record;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    arguments_are_placed,
    arguments_are_consumed,
    arguments_are_checked,
    bad_pointers,
    bad_properties,
    cooperative_groups_meet,
    cooperative_limits,
    cooperative_support_is_truthful,
];

type Property = KernelLaunchProp;

const END: Property = Property { kind: KernelLaunchPropType::NONE, data: null_mut() };

pub fn cooperative(wanted: &'static bool) -> [Property; 2] {
    let data = std::ptr::from_ref(wanted).cast_mut().cast();
    [Property { kind: KernelLaunchPropType::IS_COOPERATIVE, data }, END]
}

pub fn launch_with(
    queue: QueueHandle,
    kernel: Kernel,
    shape: Shape,
    properties: &[Property],
    arguments: &[Vec<u8>],
) -> Status {
    let mut pointers: Vec<_> = arguments.iter().map(|value| source(value).cast_mut()).collect();
    let sizes: Vec<_> = arguments.iter().map(Vec::len).collect();
    let properties = if properties.is_empty() { null() } else { properties.as_ptr() };
    ol!(olLaunchKernelWithArgs(
        queue,
        kernel.device,
        kernel.handle,
        &shape,
        properties,
        arguments.len(),
        pointers.as_mut_ptr(),
        sizes.as_ptr()
    ))
}

fn arguments_are_placed(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.zeros::<f64>(7));
    let arguments = [args![1u8], args![record()], args![7u8], args![&result]];
    for properties in [&[][..], &[END], &cooperative(&false)] {
        result.write(&[0.0; 7]);
        launch_with(null_handle(), program.kernel("by_value"), ONE, properties, &arguments)
            .unwrap();
        assert_eq!(result.read(), [1.0, 2.0, 3.5, -4.0, 5.0, -6.0, 7.0]);
    }
    let none = program.kernel("no_arguments").handle;
    ok!(olLaunchKernelWithArgs(null_handle(), d.handle, none, &ONE, null(), 0, null_mut(), null()));
}

fn arguments_are_consumed(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<i32>(2));
    let (padded, mut arguments) =
        (program.kernel("padded"), [args![-1i8], args![&result], args![-2i16]]);
    let gate = queue.block();
    launch_with(*queue, padded, ONE, &[], &arguments).unwrap();
    arguments.iter_mut().for_each(|value| value.fill(0));
    gate.open();
    queue.sync();
    assert_eq!(result.read(), [-1, -2]);
}

fn arguments_are_checked(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.zeros::<u32>(1));
    let store = program.kernel("store");
    assert_eq!(parameters_of(store).len(), 2);
    for wrong in [
        vec![],
        vec![args![&result]],
        vec![args![&result], args![1u32], args![1u32]],
        vec![args![&result], args![1u64]],
        vec![args![&result], args![1u16]],
    ] {
        launch_with(null_handle(), store, ONE, &[], &wrong)
            .fails_with(Errc::INVALID_ARGUMENT)
            .mentions(&["store"]);
    }
    let right = [args![&result], args![1u32]];
    launch_with(null_handle(), store, shape(0, 1), &[], &right).fails_with(Errc::INVALID_SIZE);
    assert_eq!(result.read(), [0]);
}

fn bad_pointers(d: &Device) {
    let program = d.program(&BASIC);
    let kernel = program.kernel("write_index").handle;
    let launch = |shape, pointers, sizes| {
        ol!(olLaunchKernelWithArgs(
            null_handle(),
            d.handle,
            kernel,
            shape,
            null(),
            1,
            pointers,
            sizes
        ))
    };
    let mut pointers = [null_mut()];
    launch(&ONE, null_mut(), &8).fails_with(Errc::INVALID_ARGUMENT);
    launch(&ONE, pointers.as_mut_ptr(), null()).fails_with(Errc::INVALID_ARGUMENT);
    launch(&ONE, pointers.as_mut_ptr(), &8).fails_with(Errc::INVALID_NULL_POINTER);
    launch(null(), pointers.as_mut_ptr(), &8).fails_with(Errc::INVALID_NULL_POINTER);
}

fn bad_properties(d: &Device) {
    let program = d.program(&BASIC);
    let launch =
        |first| launch_with(null_handle(), program.kernel("no_arguments"), ONE, &[first, END], &[]);
    launch(Property { kind: KernelLaunchPropType(77), data: unused() })
        .fails_with(Errc::INVALID_ENUMERATION);
    launch(Property { data: null_mut(), ..cooperative(&true)[0] })
        .fails_with(Errc::INVALID_NULL_POINTER);
}

pub fn most_groups(kernel: Kernel, shape: Shape) -> Result<u32, Failure> {
    let mut count = 0;
    ol!(olGetKernelMaxCooperativeGroupCount(kernel.device, kernel.handle, &shape, &mut count))?;
    Ok(count)
}

fn cooperative_groups_meet(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&WAITING));
    let meet = program.kernel("meet");
    // The count of groups in the question is ignored.
    let most = supported(most_groups(meet, shape(0, 64)));
    for groups in [1, most] {
        let (arrived, seen) = (d.zeros::<u32>(1), d.zeros::<u32>(groups as usize));
        launch_with(
            *queue,
            meet,
            shape(groups, 64),
            &cooperative(&true),
            &[args![&arrived], args![&seen]],
        )
        .unwrap();
        queue.sync();
        assert_same(&seen.read(), &vec![groups; groups as usize]);
    }
}

fn cooperative_limits(d: &Device) {
    let (program, counter) = (d.program(&GROUPS), d.zeros::<u32>(1));
    let count = program.kernel("count");
    let most = supported(most_groups(count, shape(1, 32)));
    for too_many in [shape(most + 1, 32), shape_3d([most, 1, 2], [32, 1, 1])] {
        launch_with(null_handle(), count, too_many, &cooperative(&true), &[args![&counter]])
            .fails_with(Errc::INVALID_SIZE)
            .mentions(&[&most.to_string()]);
    }
    for impossible in [shape(1, 0), shape(1, 1 << 20), with_shared(1, 1, 1 << 30)] {
        most_groups(count, impossible).fails_with(Errc::INVALID_SIZE);
    }
    assert_eq!(counter.read(), [0]);
}

fn cooperative_support_is_truthful(d: &Device) {
    let program = d.program(&BASIC);
    let kernel = program.kernel("no_arguments");
    let is_supported = d.info::<u8>(DeviceInfo::COOPERATIVE_LAUNCH_SUPPORT) == 1;
    let expected = if is_supported { Errc::SUCCESS } else { Errc::UNSUPPORTED };
    assert_eq!(most_groups(kernel, ONE).code(), expected);
    assert_eq!(launch_with(null_handle(), kernel, ONE, &cooperative(&true), &[]).code(), expected);
}
