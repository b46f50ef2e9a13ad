/* Phot: neural-network training in C. This header includes the whole API. */
#ifndef PHOT_PHOT_H
#define PHOT_PHOT_H

#include <phot/arrange.h>
#include <phot/context.h>
#include <phot/criteria.h>
#include <phot/custom_layer.h>
#include <phot/derivative.h>
#include <phot/descriptor.h>
#include <phot/elementwise.h>
#include <phot/initializer.h>
#include <phot/layer.h>
#include <phot/layers/containers.h>
#include <phot/layers/dense.h>
#include <phot/layers/shape.h>
#include <phot/loader.h>
#include <phot/loss.h>
#include <phot/matmul.h>
#include <phot/onehot.h>
#include <phot/optimizer.h>
#include <phot/random.h>
#include <phot/reduce.h>
#include <phot/schedule.h>
#include <phot/tensor.h>
#include <phot/trainer.h>
#include <phot/tree.h>
#include <phot/types.h>

#endif
