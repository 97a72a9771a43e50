// The source of forward_references.spv, whose debug information needs the extension
// SPV_KHR_relaxed_extended_instruction. Older compilers cannot write that, so glslang 16.6 did:
//   glslangValidator -gVS --target-env vulkan1.2 forward_references.comp -o forward_references.spv
#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 8) in;
layout(buffer_reference) buffer Counter { uint value; };
layout(push_constant) uniform Arguments { Counter counter; };
void main() { atomicAdd(counter.value, gl_LocalInvocationID.x); }
