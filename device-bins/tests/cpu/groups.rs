//! Groups, barriers and lanes.

use offload_test_support::Outcome;

use crate::harness::{Compiler, Program, Shape, assert_each, launch, line, pointer, word};

pub const TEXT: &str = include_str!("kernels/groups.c");

pub const SHAPES: [Shape; 6] = [
    line(1, 1),
    line(37, 33),
    line(5, 1024),
    Shape([3, 4, 1], [16, 16, 1]),
    Shape([2, 3, 4], [5, 3, 7]),
    Shape([1, 2, 1], [1, 64, 2]),
];

fn programs(compiler: Compiler) -> Outcome<Vec<Program>> {
    let mut programs = compiler.programs(("groups.c", TEXT))?;
    programs.extend(compiler.programs(("groups.cpp", TEXT))?);
    Ok(programs)
}

fn for_each_shape(compiler: Compiler, check: impl Fn(&Program, Shape)) -> Outcome {
    for program in programs(compiler)? {
        SHAPES.into_iter().for_each(|shape| check(&program, shape));
    }
    Ok(())
}

/// LLVM makes a loop of this helper too late to inline it before the kernel is read.
pub fn recursive_helpers_know_their_work_item(compiler: Compiler) -> Outcome {
    const SOURCE: &str = "#include <gpuintrin.h>
        typedef struct { uint32_t words[18]; } Table;
        static uint32_t descend(uint32_t depth, Table table) {
          if (depth == 0)
            return __gpu_lane_id();
          return descend(depth - 1, table) + table.words[depth];
        }
        extern \"C\" __gpu_kernel void sum(uint32_t *out, uint32_t depth) {
          Table table = {{0, 100, __gpu_thread_id(0)}};
          __gpu_sync_threads();
          out[64 * __gpu_block_id(0) + __gpu_thread_id(0)] = descend(depth, table);
        }";
    for program in compiler.programs(("recursive.cpp", SOURCE))? {
        let sums = |depth| program.words("sum", line(3, 64), 192, &[word(depth)]);
        assert_each(&sums(0), "depth 0", |i| i % 32);
        assert_each(&sums(2), "depth 2", |i| i % 32 + 100 + i % 64);
    }
    Ok(())
}

pub fn guards_keep_their_meaning(compiler: Compiler) -> Outcome {
    for_each_shape(compiler, |program, shape| {
        let total = shape.total();
        for n in [0, total * 2 / 3, total] {
            assert_each(&program.words("guarded", shape, total, &[word(n)]), shape, |i| match i {
                _ if i >= n => 0,
                0..=4 => 2,
                _ if i % 700 == 699 => 1,
                _ => i,
            });
        }
        assert_eq!(program.words("ticket_before_guard", shape, 2, &[]), [total; 2]);
    })
}

/// Rows of many groups run in pieces, and far ones take another path than near ones.
pub fn long_rows_are_whole(compiler: Compiler) -> Outcome {
    let program = compiler.programs(("groups.c", TEXT))?.pop().unwrap();
    for (groups, size) in [(9000, 33), (537_000, 1000)] {
        let last = groups * size - 200_000;
        let out = program.words("last_of_row", line(groups, size), 200_000, &[word(last)]);
        assert_each(&out, groups, |index| last + index);
    }
    Ok(())
}

pub fn shared_memory_takes_every_form(compiler: Compiler) -> Outcome {
    for_each_shape(compiler, |program, shape| {
        let size = shape.size();
        let out = program.words("mirrors", shape, shape.total(), &[]);
        assert_each(&out, shape, |id| id / size * size + size - 1 - id % size);
        assert_eq!(program.kernel("mirrors").info().static_shared, 2 * 4096 + 4 + 8);
        assert_eq!(program.kernel("guarded").info().static_shared, 0);
    })
}

pub fn work_items_may_end_early(compiler: Compiler) -> Outcome {
    for_each_shape(compiler, |program, shape| {
        for name in ["exits_in_loop", "exits_at_barriers"] {
            let out = program.words(name, shape, shape.total(), &[]);
            assert_each(&out, (name, shape), |id| (id % 3 != 0).into());
        }
    })
}

pub fn lanes_meet_and_part(compiler: Compiler) -> Outcome {
    for_each_shape(compiler, |program, shape| {
        let out = program.words("lanes", shape, 12 * shape.total(), &[]);
        assert_each(&out, shape, |index| {
            let item = index / 12 % shape.size();
            let (lane, first) = (item % 32, item / 32 * 32);
            let lanes = 0..(shape.size() - first).min(32);
            let mask = |keep: &dyn Fn(u32) -> bool| {
                lanes.clone().filter(|&lane| keep(lane)).map(|lane| 1 << lane).sum()
            };
            let source = lane / 4 * 4 + 1;
            match index % 12 {
                0 | 7 | 8 => mask(&|_| true),
                1 => mask(&|other| other % 3 == 0),
                2 if lanes.contains(&source) => first + source,
                3 => lanes.sum(),
                4 | 5 => mask(&|other| other % 2 == lane % 2),
                6 => (lane % 2..=lane).step_by(2).sum(),
                9 if lane < 2 => mask(&|other| other < 2),
                10 if lane > 0 => first + 1,
                11 if lane > 0 => mask(&|other| other > 0),
                _ => 0,
            }
        });
    })
}

pub fn work_items_and_groups_can_wait_for_each_other(compiler: Compiler) -> Outcome {
    for program in programs(compiler)? {
        let out = program.words("relay", line(3, 70), 3 * 70, &[]);
        assert_each(&out, "relay", |id| 70 - id % 70);

        let (kernel, mut arrived) = (program.kernel("meet"), [0u32]);
        let groups = kernel.max_cooperative_groups(1, 0)?;
        launch(&*kernel, line(groups, 1), &[pointer(&mut arrived)], true)?;
        assert_eq!(arrived, [groups]);
    }
    Ok(())
}

pub fn work_items_can_spin_for_each_other(compiler: Compiler) -> Outcome {
    let text = include_str!("kernels/spins.c");
    let unoptimized = crate::methods::unoptimized(compiler, ("spins.c", text))?;
    for image in [compiler.image(("spins.cpp", text))?, unoptimized] {
        for program in crate::harness::programs(&image)? {
            for name in program.0.kernel_names()? {
                let out = program.words(name.to_str()?, line(3, 70), 3 * 70, &[]);
                assert_each(&out, &name, |id| 70 - id % 70);
            }
        }
    }
    Ok(())
}
