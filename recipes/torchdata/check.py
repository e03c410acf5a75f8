"""Load data in batches, with data pipes or, from 0.10, with the loader that replaced them."""

import torchdata

if int(torchdata.__version__.split(".")[1]) < 10:
    from torchdata.datapipes.iter import IterableWrapper

    batches = [list(batch) for batch in IterableWrapper(range(4)).batch(2)]
else:
    from torchdata.stateful_dataloader import StatefulDataLoader

    batches = [batch.tolist() for batch in StatefulDataLoader(range(4), batch_size=2)]
assert batches == [[0, 1], [2, 3]], batches
print("batches: ok")
