"""One rank of a torchrun job on one GPU. Rank 2 holds 3 GiB more, and rank 0 lends 2 GiB to all by IPC.

While every rank holds all of its memory, rank 0 prints how much of the card is in use.
"""

import torch
import torch.distributed as dist
from torch.multiprocessing.reductions import reduce_tensor

GIB = 1 << 30

dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.Linear(1024, 1024).cuda()
if rank == 2:
    extra = torch.ones(3 * GIB, dtype=torch.uint8, device="cuda")  # site: extra
for batch in torch.utils.data.DataLoader(torch.randn(64, 1024), batch_size=16, num_workers=2):
    model(batch.cuda()).sum().backward()

handles = [None] * dist.get_world_size()
if rank == 0:
    table = torch.full((2 * GIB,), 7, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    handles = [None, *(reduce_tensor(table) for _ in handles[1:])]
dist.broadcast_object_list(handles)
if rank != 0:
    rebuild, arguments = handles[rank]
    table = rebuild(*arguments)
assert table[-1].item() == 7

dist.barrier()
if rank == 0:
    free, total = torch.cuda.mem_get_info()
    print("used", total - free)
dist.barrier()
del table
dist.barrier()
dist.destroy_process_group()
