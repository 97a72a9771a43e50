// The tables, in the order of `ur_dditable_t`, each after the function that fills it.

tables! {
    urGetAdapterProcAddrTable {
        urAdapterGet, urAdapterRelease, urAdapterRetain, urAdapterGetLastError, urAdapterGetInfo,
        urAdapterSetLoggerCallback, urAdapterSetLoggerCallbackLevel,
    }
    urGetPlatformProcAddrTable {
        urPlatformGet, urPlatformGetInfo, urPlatformGetNativeHandle(unsupported),
        urPlatformCreateWithNativeHandle(unsupported), urPlatformGetApiVersion,
        urPlatformGetBackendOption,
    }
    urGetContextProcAddrTable {
        urContextCreate, urContextRetain, urContextRelease, urContextGetInfo,
        urContextGetNativeHandle, urContextCreateWithNativeHandle, urContextSetExtendedDeleter,
    }
    urGetEventProcAddrTable {
        urEventGetInfo, urEventGetProfilingInfo, urEventWait, urEventRetain, urEventRelease,
        urEventGetNativeHandle, urEventCreateWithNativeHandle, urEventSetCallback(unsupported),
    }
    urGetProgramProcAddrTable {
        urProgramCreateWithIL(unsupported), urProgramCreateWithBinary, urProgramBuild,
        urProgramCompile, urProgramLink, urProgramRetain, urProgramRelease,
        urProgramGetFunctionPointer, urProgramGetGlobalVariablePointer,
        urProgramGetInfo, urProgramGetBuildInfo, urProgramSetSpecializationConstants(unsupported),
        urProgramGetNativeHandle(unsupported), urProgramCreateWithNativeHandle(unsupported),
    }
    urGetProgramExpProcAddrTable {
        urProgramBuildExp, urProgramCompileExp, urProgramLinkExp,
    }
    urGetKernelProcAddrTable {
        urKernelCreate, urKernelGetInfo, urKernelGetGroupInfo, urKernelGetSubGroupInfo,
        urKernelRetain, urKernelRelease, urKernelGetNativeHandle(unsupported),
        urKernelCreateWithNativeHandle(unsupported), urKernelGetSuggestedLocalWorkSize,
        urKernelSetArgValue, urKernelSetArgLocal, urKernelSetArgPointer, urKernelSetExecInfo,
        urKernelSetArgSampler(unsupported), urKernelSetArgMemObj,
        urKernelSetSpecializationConstants(unsupported), urKernelSuggestMaxCooperativeGroupCount,
    }
    urGetQueueProcAddrTable {
        urQueueGetInfo, urQueueCreate, urQueueRetain, urQueueRelease, urQueueGetNativeHandle,
        urQueueCreateWithNativeHandle, urQueueFinish, urQueueFlush,
    }
    urGetSamplerProcAddrTable {
        urSamplerCreate(unsupported), urSamplerRetain(unsupported), urSamplerRelease(unsupported),
        urSamplerGetInfo(unsupported), urSamplerGetNativeHandle(unsupported),
        urSamplerCreateWithNativeHandle(unsupported),
    }
    urGetMemProcAddrTable {
        urMemImageCreate(unsupported), urMemBufferCreate, urMemRetain, urMemRelease,
        urMemBufferPartition, urMemGetNativeHandle, urMemBufferCreateWithNativeHandle(unsupported),
        urMemImageCreateWithNativeHandle(unsupported), urMemGetInfo, urMemImageGetInfo(unsupported),
    }
    urGetPhysicalMemProcAddrTable {
        urPhysicalMemCreate(unsupported), urPhysicalMemRetain(unsupported),
        urPhysicalMemRelease(unsupported), urPhysicalMemGetInfo(unsupported),
    }
    urGetEnqueueProcAddrTable {
        urEnqueueKernelLaunch, urEnqueueEventsWait, urEnqueueEventsWaitWithBarrier,
        urEnqueueMemBufferRead, urEnqueueMemBufferWrite, urEnqueueMemBufferReadRect,
        urEnqueueMemBufferWriteRect, urEnqueueMemBufferCopy, urEnqueueMemBufferCopyRect,
        urEnqueueMemBufferFill, urEnqueueMemImageRead(unsupported),
        urEnqueueMemImageWrite(unsupported), urEnqueueMemImageCopy(unsupported),
        urEnqueueMemBufferMap, urEnqueueMemUnmap, urEnqueueUSMFill, urEnqueueUSMMemcpy,
        urEnqueueUSMPrefetch, urEnqueueUSMAdvise, urEnqueueUSMFill2D(unsupported), urEnqueueUSMMemcpy2D,
        urEnqueueDeviceGlobalVariableWrite, urEnqueueDeviceGlobalVariableRead,
        urEnqueueReadHostPipe(unsupported), urEnqueueWriteHostPipe(unsupported),
        urEnqueueEventsWaitWithBarrierExt,
    }
    urGetEnqueueExpProcAddrTable {
        urEnqueueUSMDeviceAllocExp, urEnqueueUSMSharedAllocExp, urEnqueueUSMHostAllocExp,
        urEnqueueUSMFreeExp, urEnqueueCommandBufferExp, urEnqueueTimestampRecordingExp,
        // Intel's own build has an entry here that neither its headers nor its exports show.
        unpublished(unsupported),
        urEnqueueNativeCommandExp,
    }
    urGetUSMProcAddrTable {
        urUSMHostAlloc, urUSMDeviceAlloc, urUSMSharedAlloc, urUSMFree, urUSMGetMemAllocInfo,
        urUSMPoolCreate(unsupported), urUSMPoolRetain(unsupported), urUSMPoolRelease(unsupported),
        urUSMPoolGetInfo(unsupported),
    }
    urGetUSMExpProcAddrTable {
        urUSMPoolCreateExp(unsupported), urUSMPoolDestroyExp(unsupported),
        urUSMPoolGetDefaultDevicePoolExp(unsupported), urUSMPoolGetInfoExp(unsupported),
        urUSMPoolSetInfoExp(unsupported), urUSMPoolSetDevicePoolExp(unsupported),
        urUSMPoolGetDevicePoolExp(unsupported), urUSMPoolTrimToExp(unsupported),
        urUSMPitchedAllocExp(unsupported), urUSMContextMemcpyExp, urUSMImportExp, urUSMReleaseExp,
    }
    urGetBindlessImagesExpProcAddrTable {
        urBindlessImagesUnsampledImageHandleDestroyExp(unsupported),
        urBindlessImagesSampledImageHandleDestroyExp(unsupported),
        urBindlessImagesImageAllocateExp(unsupported), urBindlessImagesImageFreeExp(unsupported),
        urBindlessImagesUnsampledImageCreateExp(unsupported),
        urBindlessImagesSampledImageCreateExp(unsupported),
        urBindlessImagesImageCopyExp(unsupported), urBindlessImagesImageGetInfoExp(unsupported),
        urBindlessImagesGetImageMemoryHandleTypeSupportExp(unsupported),
        urBindlessImagesGetImageUnsampledHandleSupportExp(unsupported),
        urBindlessImagesGetImageSampledHandleSupportExp(unsupported),
        urBindlessImagesMipmapGetLevelExp(unsupported), urBindlessImagesMipmapFreeExp(unsupported),
        urBindlessImagesImportExternalMemoryExp(unsupported),
        urBindlessImagesMapExternalArrayExp(unsupported),
        urBindlessImagesMapExternalLinearMemoryExp(unsupported),
        urBindlessImagesReleaseExternalMemoryExp(unsupported),
        urBindlessImagesFreeMappedLinearMemoryExp(unsupported),
        urBindlessImagesSupportsImportingHandleTypeExp(unsupported),
        urBindlessImagesImportExternalSemaphoreExp(unsupported),
        urBindlessImagesReleaseExternalSemaphoreExp(unsupported),
        urBindlessImagesWaitExternalSemaphoreExp(unsupported),
        urBindlessImagesSignalExternalSemaphoreExp(unsupported),
    }
    urGetCommandBufferExpProcAddrTable {
        urCommandBufferCreateExp, urCommandBufferRetainExp, urCommandBufferReleaseExp,
        urCommandBufferFinalizeExp, urCommandBufferAppendKernelLaunchExp,
        urCommandBufferAppendUSMMemcpyExp, urCommandBufferAppendUSMFillExp,
        urCommandBufferAppendMemBufferCopyExp, urCommandBufferAppendMemBufferWriteExp,
        urCommandBufferAppendMemBufferReadExp, urCommandBufferAppendMemBufferCopyRectExp,
        urCommandBufferAppendMemBufferWriteRectExp, urCommandBufferAppendMemBufferReadRectExp,
        urCommandBufferAppendMemBufferFillExp, urCommandBufferAppendUSMPrefetchExp,
        urCommandBufferAppendUSMAdviseExp, urCommandBufferAppendNativeCommandExp(unsupported),
        urCommandBufferUpdateKernelLaunchExp, urCommandBufferUpdateSignalEventExp(unsupported),
        urCommandBufferUpdateWaitEventsExp(unsupported), urCommandBufferGetInfoExp,
        urCommandBufferGetNativeHandleExp(unsupported),
    }
    urGetMemoryExportExpProcAddrTable {
        urMemoryExportAllocExportableMemoryExp(unsupported),
        urMemoryExportFreeExportableMemoryExp(unsupported),
        urMemoryExportExportMemoryHandleExp(unsupported),
    }
    urGetUsmP2PExpProcAddrTable {
        urUsmP2PEnablePeerAccessExp, urUsmP2PDisablePeerAccessExp, urUsmP2PPeerAccessGetInfoExp,
    }
    urGetVirtualMemProcAddrTable {
        urVirtualMemGranularityGetInfo(unsupported), urVirtualMemReserve(unsupported),
        urVirtualMemFree(unsupported), urVirtualMemMap(unsupported), urVirtualMemUnmap(unsupported),
        urVirtualMemSetAccess(unsupported), urVirtualMemGetInfo(unsupported),
    }
    urGetDeviceProcAddrTable {
        urDeviceGet, urDeviceGetInfo, urDeviceRetain, urDeviceRelease,
        urDevicePartition(unsupported), urDeviceSelectBinary, urDeviceGetNativeHandle,
        urDeviceCreateWithNativeHandle, urDeviceGetGlobalTimestamps,
    }
}
