//! Chooses how each kernel runs, by building the source and looking at the result.

use std::path::PathBuf;

use super::compiler::Compiler;
use super::convergence;
use super::functions;
use super::kernels::{self, Definition};
use super::survey::{self, Instance};
use super::tokens::{Refusal, Tokens, narrow};
use crate::{Error, Job};

const OBJECT: &str = "survey.o";

pub struct Planner<'a> {
    job: &'a Job<'a>,
    compiler: &'a Compiler<'a>,
    /// With the edits that no plan changes.
    tokens: Tokens<'a>,
    definitions: Vec<Definition>,
}

impl<'a> Planner<'a> {
    pub fn new(
        job: &'a Job<'a>,
        compiler: &'a Compiler<'a>,
        mut tokens: Tokens<'a>,
    ) -> Result<Self, Refusal> {
        let functions = functions::find(&tokens);
        convergence::rewrite(&mut tokens, &functions);
        let definitions = kernels::prepare(&mut tokens, &functions)?;
        Ok(Self { job, compiler, tokens, definitions })
    }

    /// The final source, and its kernels.
    pub fn plan(&self) -> Result<(PathBuf, Vec<Instance>), Error> {
        let mut on_stacks = vec![false; self.definitions.len()];
        let mut survey = self.compiler.survey(&self.write(&on_stacks)?, &self.job.scratch(OBJECT));
        self.job.run(&mut survey).map_err(|error| self.compiler.explain(error))?;
        let mut instances = self.read_survey()?;
        // The instances of a template share one entry's text.
        for instance in &instances {
            on_stacks[instance.definition] |= instance.needs_stacks;
        }
        for instance in &mut instances {
            instance.needs_stacks = on_stacks[instance.definition];
        }
        Ok((self.write(&on_stacks)?, instances))
    }

    fn write(&self, on_stacks: &[bool]) -> Result<PathBuf, Error> {
        let mut tokens = self.tokens.clone();
        if on_stacks.contains(&true) {
            let others = self.definitions.iter().zip(on_stacks).filter(|it| !it.1);
            kernels::drop_restrict(
                &mut tokens,
                others.map(|it| it.0),
                self.job.sources[0].language,
            );
        }
        for (number, (definition, &on_stacks)) in self.definitions.iter().zip(on_stacks).enumerate()
        {
            definition.add_entry(&mut tokens, self.job.sources[0].language, number, on_stacks);
        }
        self.job.write("source", narrow(&tokens.render()))
    }

    fn read_survey(&self) -> Result<Vec<Instance>, Error> {
        let is_known = |instance: &Instance| instance.definition < self.definitions.len();
        survey::read(&self.job.read(OBJECT)?)
            .filter(|instances| instances.iter().all(is_known))
            .ok_or_else(|| self.job.failed("cannot find the kernels in the compiler's output"))
    }
}
