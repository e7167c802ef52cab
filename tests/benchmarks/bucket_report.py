"""The tables of the pieces that use a distant bucket, held against their targets."""

from bucket_peers import PEERS
from report import table, verdict

MEASURES = ["save", "restore"]
FASTER_THAN_PEERS = 1.5
NEAR_CEILING = 1.15
MOST_PROCESSOR_SHARE = 0.5
MOST_REQUESTS_IN_A_ROW = 6
MOST_MIB = 512
MOST_HELD_BY_MIRROR = 1.1


def clients(results):
    rows = []
    for piece, others in [("bucket", ["transfer"]), ("bucket-peers", PEERS)]:
        for client in ["tfckpt", *others] if piece in results.pieces else []:
            figures = [
                f"{results.median(piece, client, measure, figure):.2f}"
                for figure in ("seconds", "processor_seconds")
                for measure in MEASURES
            ]
            rows.append([f"`{piece}`", {"transfer": "Ceiling"}.get(client, client), *figures])
    heads = ["Save", "Restore", "Processor, save", "Processor, restore"]
    return table(["Seconds on `gpt2`, distant bucket", "Client", *heads], rows)


def over_best_peer(results, measure, figure):
    """tfckpt's figure over the least of the peers', and that peer."""
    least, peer = min((results.median("bucket-peers", p, measure, figure), p) for p in PEERS)
    return results.median("bucket-peers", "tfckpt", measure, figure) / least, peer


def speed(results, measure):
    """Either target is enough."""
    found, met = [], False
    if "bucket-peers" in results.pieces:
        share, peer = over_best_peer(results, measure, "seconds")
        found.append(f"{1 / share:.2f}× as fast as {peer}")
        met = 1 / share >= FASTER_THAN_PEERS
    if "bucket" in results.pieces:
        over_ceiling = 1 / results.ratio("bucket", "transfer", measure)
        found.append(f"{over_ceiling:.2f}× the ceiling")
        met = met or over_ceiling <= NEAR_CEILING
    target = f"{FASTER_THAN_PEERS}× the fastest peer, or {NEAR_CEILING}× the ceiling"
    return [measure.capitalize(), ", ".join(found), verdict(target, met)]


def targets(results):
    rows = []
    transfers = [piece for piece in ("bucket", "bucket-peers") if piece in results.pieces]
    if transfers:
        rows += [speed(results, measure) for measure in MEASURES]
        save, restore = (max(results.added_mib(p, [m]) for p in transfers) for m in MEASURES)
        target = verdict(f"{MOST_MIB} MiB", max(save, restore) <= MOST_MIB)
        found = f"{save:.0f} MiB, {restore:.0f} MiB"
        rows.append(["Memory added by a save, a restore", found, target])
    for measure in MEASURES if "bucket-peers" in results.pieces else []:
        share, peer = over_best_peer(results, measure, "processor_seconds")
        target = verdict(f"{MOST_PROCESSOR_SHARE}", share <= MOST_PROCESSOR_SHARE)
        rows.append([f"Processor time of a {measure}", f"{share:.2f} of {peer}'s", target])
    if "bucket-tiny" in results.pieces:
        count = results.median("bucket-tiny", "tfckpt", "save", "requests_in_a_row")
        seconds = results.median("bucket-tiny", "tfckpt", "save")
        target = verdict(f"{MOST_REQUESTS_IN_A_ROW}", count <= MOST_REQUESTS_IN_A_ROW)
        rows.append(["Requests in a row in a tiny save", f"{count:g}, in {seconds:.2f} s", target])
    for kind in ("save", "save_async") if "mirror" in results.pieces else []:
        without, held = (results.median("mirror", name, kind) for name in ("tfckpt", "mirrored"))
        found = f"{held:.3f} s, {held / without:.2f}× that without"
        target = verdict(f"{MOST_HELD_BY_MIRROR}×", held <= MOST_HELD_BY_MIRROR * without)
        rows.append([f"Training held by `{kind}` with a mirror", found, target])
    return table(["Distant bucket", "Measured", "Target"], rows)


def markdown(results):
    return "\n".join(filter(None, (clients(results), targets(results))))
