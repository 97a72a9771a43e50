//! Reads version 1, whose kernels have neither a launch bound nor a method.

use serde::Deserialize;

use crate::{Image, MAX_GROUP_SIZE, Method, Parameter, Role};

#[derive(Deserialize)]
struct Kernel {
    name: String,
    role: Role,
    parameters: Vec<Parameter>,
    static_shared: u32,
    needs_stacks: bool,
    prints: bool,
}

pub fn read(body: &[u8]) -> postcard::Result<Image<'_>> {
    let Image { architecture, kernels, globals, builds } = postcard::from_bytes(body)?;
    let upgrade =
        |Kernel { name, role, parameters, static_shared, needs_stacks, prints }| crate::Kernel {
            name,
            role,
            parameters,
            static_shared,
            max_group_size: MAX_GROUP_SIZE,
            method: if needs_stacks { Method::Stacks } else { Method::WithoutStacks },
            reason: "an image of version 1 gives no reason".into(),
            prints,
        };
    Ok(Image { architecture, kernels: kernels.into_iter().map(upgrade).collect(), globals, builds })
}
