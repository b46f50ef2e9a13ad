/* The normalisation kernels. One pair serves batch, group, instance, layer and RMS norm. */
#ifndef PH_DEVICE_NORM_H
#define PH_DEVICE_NORM_H

#include "device/device.h"

/*
 * y = activation((x - mean) / sqrt(variance + eps) * scale + bias), where the moments of a sample's
 * group are over its positions and its channels / groups adjacent channels. Batch norm has one
 * sample and a group for each channel; layer norm has one position and one group. No size is zero.
 */
typedef struct ph_normalize_args {
    phot_dtype dtype;
    phot_activation activation;
    int64_t samples, positions, channels, groups;
    double eps;
    bool measure;             /* write the moments of x, rather than read them */
    bool centered;            /* if false, which needs layer norm's layout, the mean is zero */
    const void *x;            /* [samples, positions, channels] */
    const void *scale, *bias; /* [channels], or NULL */
    void *mean, *variance;    /* [samples, groups] */
    void *y;                  /* like x, or NULL for the moments alone */
} ph_normalize_args;

/* The activation's input is computed again from x, so y need not be kept. */
typedef struct ph_normalize_grad_args {
    phot_dtype dtype;
    bool fixed_moments;        /* they are constants, not those of x */
    ph_normalize_args forward; /* with the moments that it used */
    const void *dy;
    void *dx, *dscale, *dbias; /* NULL where not wanted. dx may be dy */
} ph_normalize_grad_args;

typedef struct ph_norm_kernels {
    phot_status (*normalize)(ph_device *device, const ph_normalize_args *args);
    phot_status (*normalize_grad)(ph_device *device, const ph_normalize_grad_args *args);
} ph_norm_kernels;

#endif
