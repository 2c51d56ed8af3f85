"""The parts of `lab` that run OpenStack's programs or call its APIs. Not for direct use."""
import importlib.metadata
import io
import os
import pathlib
import shlex
import signal
import sys
import time
import uuid

DIR = pathlib.Path(os.environ["LAB_DIR"])
ZONES = ["az1", "az2", "az3"]
USERS = {"alice": 500, "bob": 500, "tiny": 2}  # each has a project of the same name; quota of servers, and of volumes
SPARE_USERS = [f"spare{n}" for n in range(1, 7)]  # the same, with stock quotas, for tests that run side by side
MOVER = "mover"  # a spare user whose quota has room for a fleet and its replacement
FLAVORS = {"tiny": (1, 256, 1), "small": (1, 1024, 10), "medium": (2, 4096, 20),
           "large": (8, 16384, 80), "huge": (256, 16384, 80)}  # vCPUs, MiB, GiB
HOST_VCPUS = 128
BACKEND_GIB = 100_000
DISK = bytes(1 << 20)  # what every image holds
PATIENCE = 900  # seconds for any one call or wait, on a machine that may be very busy
ROOT = {name: "http://127.0.0.1:" + os.environ[name.upper()] + path for name, path in
        {"keystone": "/v3", "nova": "/v2.1", "placement": "", "glance": "", "neutron": "", "cinder": "/v3",
         "octavia": ""}.items()}
tokens = {}


def run(program, *args):
    """Start one of OpenStack's own entry points; Debian ships their launchers with the service units."""
    sys.argv = [program, *args]
    main = importlib.metadata.distribution(program.split("-")[0]).entry_points[program].load()
    if program in ("nova-api-os-compute", "nova-conductor", "nova-compute"):
        patch_cross_az_attach()
    if program == "cinder-volume":
        patch_storage()
    if program == "nova-compute":
        patch_hypervisor()
    if program == "neutron-server":
        patch_port_binding()
    sys.exit(main())


def patch_cross_az_attach():
    """Have Nova read this one option from a knob at each use, so that switching it needs no restart."""
    from oslo_config import cfg
    cfg.ConfigOpts.GroupAttr.cross_az_attach = property(lambda _: not (DIR / "knobs/no-cross-az-attach").exists())


def patch_storage():
    """Give Cinder a backend whose volumes hold no data, and let the zone-storage verbs reach it."""
    from cinder.volume import driver

    class EmptyVolumes(driver.VolumeDriver):
        def do_nothing(self, *args, **kwargs):
            pass

        create_volume = delete_volume = extend_volume = do_nothing
        create_snapshot = delete_snapshot = create_volume_from_snapshot = do_nothing
        ensure_export = create_export = remove_export = terminate_connection = do_nothing

        def check_for_setup_error(self):  # the first call in the backend's own process
            (DIR / "run" / f"{self.configuration.config_group}.backend").write_text(str(os.getpid()))

        def clone_image(self, *args):
            return None, True  # "cloned", so the image is neither downloaded nor converted

        def initialize_connection(self, volume, connector):
            return {"driver_volume_type": "local", "data": {}}

        def get_volume_stats(self, refresh=False):
            name = self.configuration.config_group
            full = (DIR / "knobs" / f"{name}-host.storage-full").exists()
            return {"volume_backend_name": name, "vendor_name": "lab", "driver_version": "1", "storage_protocol": "lab",
                    "total_capacity_gb": BACKEND_GIB, "free_capacity_gb": 0 if full else BACKEND_GIB,
                    "reserved_percentage": 0}

    globals()["EmptyVolumes"] = EmptyVolumes


def patch_hypervisor():
    """Size Nova's fake hypervisor, let zone-slow and zone-fail reach it, and let it snapshot and survive a restart."""
    from nova import context, objects
    from nova.compute import task_states
    from nova.image import glance
    from nova.virt import fake
    spawn, init_host = fake.FakeDriver.spawn, fake.FakeDriver.init_host

    def spawn_with_faults(self, *args, **kwargs):
        slow, fail = (DIR / "knobs" / f"{self._host}.{knob}" for knob in ("slow", "fail"))
        if slow.exists():
            time.sleep(int(slow.read_text()))
        if fail.exists() and (left := int(fail.read_text())):
            fail.write_text(str(left - 1))
            raise RuntimeError("the hypervisor could not start the guest")
        return spawn(self, *args, **kwargs)

    def snapshot_with_upload(self, request, instance, image_id, update_task_state):
        update_task_state(task_state=task_states.IMAGE_UPLOADING)
        glance.API().update(request, image_id, {"disk_format": "raw", "container_format": "bare"}, io.BytesIO(DISK))

    def init_host_with_guests(self, host):
        init_host(self, host)
        for guest in objects.InstanceList.get_by_host(context.get_admin_context(), host):
            if guest.power_state:
                self.instances[guest.uuid] = fake.FakeInstance(guest.name, guest.power_state, guest.uuid)
                self.resources.claim(guest.vcpus, guest.memory_mb, guest.root_gb)

    fake.FakeDriver.vcpus = HOST_VCPUS
    fake.FakeDriver.snapshot = snapshot_with_upload
    fake.FakeDriver.spawn, fake.FakeDriver.init_host = spawn_with_faults, init_host_with_guests


def patch_port_binding():
    """Give Neutron a mechanism driver that binds every port, since no network daemon runs."""
    from neutron_lib.plugins.ml2 import api

    class BindAll(api.MechanismDriver):
        connectivity = "l2"

        def initialize(self):
            pass

        def bind_port(self, port):
            port.set_binding(port.segments_to_bind[0]["id"], "bridge", {}, status="ACTIVE")

    globals()["BindAll"] = BindAll
    info = DIR / "data/python/lab-0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Name: lab\nVersion: 0\n")
    (info / "entry_points.txt").write_text("[neutron.ml2.mechanism_drivers]\nlab = __main__:BindAll\n")
    sys.path.append(str(info.parent))


def call(service, method, path, body=None, user="admin", data=None, allow=()):
    import requests
    if user not in tokens:
        name = {"name": user, "domain": {"id": "default"}}
        reply = requests.post(ROOT["keystone"] + "/auth/tokens", timeout=PATIENCE, json={"auth": {
            "identity": {"methods": ["password"], "password": {"user": {**name, "password": "lab"}}},
            "scope": {"project": name}}})
        reply.raise_for_status()
        tokens[user] = reply.headers["X-Subject-Token"]
    headers = {"X-Auth-Token": tokens[user], "OpenStack-API-Version": "compute 2.60, placement 1.28, volume 3.67"}
    if data:
        headers["Content-Type"] = "application/octet-stream"
    reply = requests.request(method, ROOT[service] + path, json=body, data=data, headers=headers, timeout=PATIENCE)
    if not reply.ok and reply.status_code not in allow:
        sys.exit(f"{service} {method} {path}: {reply.status_code} {reply.text}")
    return reply.json() if reply.ok and reply.content else None


def ensure(service, path, key, user="admin", **fields):
    """The id of the object whose `key` field matches, created first if there is none."""
    plural = path.rsplit("/")[-1].removeprefix("os-").replace("-", "_")
    for found in call(service, "GET", path, user=user)[plural]:
        if found.get(key) == fields[key]:
            return found["id"]
    return call(service, "POST", path, {plural[:-1]: fields}, user)[plural[:-1]]["id"]


def until(what, check):
    deadline = time.monotonic() + PATIENCE
    while not check():
        for file in (DIR / "run").glob("*.pid"):
            if not os.path.exists(f"/proc/{file.read_text().split()[0]}/cwd"):
                sys.exit(f"{file.stem} has ended; see {DIR}/log/{file.stem}.log")
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}; see {DIR}/log")
        time.sleep(0.5)


def publish_service(name, kind, url):
    service = ensure("keystone", "/services", "name", name=name, type=kind)
    for interface in "public", "internal":
        ensure("keystone", "/endpoints", "name", name=f"{name}-{interface}", service_id=service,
               interface=interface, region_id="RegionOne", url=url)


def grant(role_name, users):
    """Give each user the role in the project of the same name. Whatever is missing is created."""
    role = ensure("keystone", "/roles", "name", name=role_name)
    for name in users:
        project = ensure("keystone", "/projects", "name", name=name, domain_id="default")
        user = ensure("keystone", "/users", "name", name=name, domain_id="default", password="lab")
        call("keystone", "PUT", f"/projects/{project}/users/{user}/roles/{role}")


def seed_keystone():
    kinds = {"nova": "compute", "placement": "placement", "glance": "image", "neutron": "network", "cinder": "volumev3"}
    urls = {**ROOT, "cinder": ROOT["cinder"] + "/%(project_id)s"}
    for name, kind in kinds.items():
        publish_service(name, kind, urls[name])
    grant("member", USERS)


def seed_spare_users():
    grant("member", SPARE_USERS)


def seed_keystone_octavia():
    publish_service("octavia", "load-balancer", ROOT["octavia"])
    grant("load-balancer_member", ["alice", "bob", *SPARE_USERS])  # tiny shows what a user without it is told


def network(name, cidr, **extra):
    net = ensure("neutron", "/v2.0/networks", "name", name=name, **extra)
    return net, ensure("neutron", "/v2.0/subnets", "name", name=name, network_id=net, cidr=cidr, ip_version=4)


def publish_image(name, **properties):
    for image in call("glance", "GET", "/v2/images?name=" + name)["images"]:  # left by an interrupted run
        call("glance", "DELETE", "/v2/images/" + image["id"])
    image = call("glance", "POST", "/v2/images", {"name": name, "visibility": "public", "disk_format": "raw",
                                                  "container_format": "bare", "min_ram": 512, "min_disk": 2, **properties})
    call("glance", "PUT", f"/v2/images/{image['id']}/file", data=DISK)


def seed_cloud():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import ed25519
    for name, (vcpus, ram, disk) in FLAVORS.items():
        ensure("nova", "/flavors", "name", name=name, vcpus=vcpus, ram=ram, disk=disk)
    publish_image("debian")
    public, _ = network("public", "203.0.113.0/24", **{"router:external": True})
    _, subnet = network("private", "10.10.0.0/22", shared=True)
    network("cramped", "10.20.0.0/30", shared=True)  # one usable address
    router = ensure("neutron", "/v2.0/routers", "name", name="router", external_gateway_info={"network_id": public})
    call("neutron", "PUT", f"/v2.0/routers/{router}/add_router_interface", {"subnet_id": subnet}, allow=[400])

    key = ed25519.Ed25519PrivateKey.generate().public_key().public_bytes(form.Encoding.OpenSSH, form.PublicFormat.OpenSSH)
    for name, instances in USERS.items():
        project = ensure("keystone", "/projects", "name", name=name)
        quota = {"instances": instances, "cores": 2000, "ram": -1}
        call("nova", "PUT", "/os-quota-sets/" + project, {"quota_set": quota})
        call("nova", "POST", "/os-keypairs", {"keypair": {"name": "lab", "public_key": key.decode()}}, name, allow=[409])
        ensure("neutron", "/v2.0/security-groups", "name", user=name, name="lab")

    for name in ZONES:
        aggregate = ensure("nova", "/os-aggregates", "name", name=name, availability_zone=name)
        call("nova", "POST", f"/os-aggregates/{aggregate}/action", {"add_host": {"host": name + "-host"}}, allow=[409])


def seed_zone_networks():
    network("net-az1", "10.31.0.0/24", shared=True)
    network("net-az2", "10.32.0.0/24", shared=True)


def seed_ubuntu():
    publish_image("Ubuntu 22.04 (January)", os_distro="ubuntu", os_version="22.04")
    time.sleep(1)  # Glance dates images to the second
    publish_image("Ubuntu 22.04 (March)", os_distro="ubuntu", os_version="22.04")


def seed_storage():
    call("cinder", "POST", "/types", {"volume_type": {"name": "fast"}}, allow=[409])
    for name, volumes in USERS.items():
        project = ensure("keystone", "/projects", "name", name=name)
        call("cinder", "PUT", "/os-quota-sets/" + project, {"quota_set": {"volumes": volumes, "gigabytes": -1}})


def seed_mover():
    grant("member", [MOVER])
    project = ensure("keystone", "/projects", "name", name=MOVER)
    call("nova", "PUT", "/os-quota-sets/" + project, {"quota_set": {"instances": 30, "cores": 30}})


def free_storage():
    """GiB by zone, as Cinder's scheduler has last heard from each backend."""
    pools = call("cinder", "GET", "/scheduler-stats/get_pools?detail=true")["pools"]
    return {pool["capabilities"]["volume_backend_name"]: pool["capabilities"]["free_capacity_gb"] for pool in pools}


def signal_backend(name, number):
    """Signal the process of one zone's storage, which is a child of cinder-volume."""
    parent = int((DIR / "run/cinder-volume.pid").read_text().split()[0])
    child = int((DIR / "run" / f"{name}.backend").read_text())
    if os.getsid(child) != parent:
        sys.exit(f"the storage of {name} is not running; see {DIR}/log/cinder-volume.log")
    os.kill(child, number)


def date_heartbeat(name, age):
    """Say that a zone's storage last reported `age` seconds ago. Unlike Nova, Cinder has no call to force it down."""
    import pymysql
    with pymysql.connect(host="127.0.0.1", port=int(os.environ["DB"]), user="lab", password="lab",
                         database="cinder", autocommit=True) as database:
        database.cursor().execute("UPDATE services SET updated_at = UTC_TIMESTAMP() - INTERVAL %s SECOND"
                                  " WHERE host = %s", (age, "storage@" + name))


def ready():
    """Wait until every daemon of Nova and Cinder has reported in since it was started."""
    def reported(service):
        pid = DIR / "run" / (service["host"][:3] if service["binary"] == "nova-compute" else service["binary"])
        started = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(pid.with_suffix(".pid").stat().st_mtime))
        return (service["updated_at"] or "") > started

    call("neutron", "GET", "/v2.0/networks")  # Neutron cannot list ports until it has run some other query
    until("Nova's daemons", lambda: sum(map(reported, call("nova", "GET", "/os-services")["services"])) == 5)
    until("Cinder's backends", lambda: sorted(free_storage()) == ZONES)


def zone(state, name, number=None):
    host = name + "-host"
    service = "/os-services/" + call("nova", "GET", "/os-services?host=" + host)["services"][0]["id"]
    filler = f"/allocations/{uuid.uuid5(uuid.NAMESPACE_DNS, host)}"
    if state in ("up", "full"):
        call("placement", "DELETE", filler, allow=[404])
    if state == "up":
        until(host, lambda: call("nova", "PUT", service, {"forced_down": False})["service"]["state"] == "up")
        call("nova", "PUT", service, {"status": "enabled"})
        for knob in (DIR / "knobs").glob(host + ".*"):
            knob.unlink()
        signal_backend(name, signal.SIGCONT)
        date_heartbeat(name, 0)
        until(f"room in the storage of {name}", lambda: free_storage().get(name))
    elif state == "storage-full":
        (DIR / "knobs" / f"{host}.{state}").touch()
        until(f"the storage of {name} to fill", lambda: free_storage().get(name) == 0)
    elif state in ("storage-down", "storage-hang"):
        signal_backend(name, signal.SIGSTOP)
        if state == "storage-down":
            date_heartbeat(name, 3600)
    elif state == "down":
        call("nova", "PUT", service, {"forced_down": True})
    elif state == "disable":
        call("nova", "PUT", service, {"status": "disabled"})
    elif state == "full":  # a consumer that is no server takes all but `number` of the free vCPUs
        node = call("placement", "GET", "/resource_providers?name=" + host)["resource_providers"][0]["uuid"]
        used = call("placement", "GET", f"/resource_providers/{node}/usages")["usages"]["VCPU"]
        if (take := HOST_VCPUS - used - int(number or 0)) > 0:
            call("placement", "PUT", filler, {"allocations": {node: {"resources": {"VCPU": take}}},
                                              "project_id": "lab", "user_id": "lab", "consumer_generation": None})
    elif state in ("fail", "slow"):
        (DIR / "knobs" / f"{host}.{state}").write_text(str(int(number or {"fail": 10**6, "slow": 30}[state])))


def env(user):
    users = [*USERS, *SPARE_USERS, MOVER, "admin"]
    clouds = {name: {"region_name": "RegionOne", "identity_api_version": 3, "auth": {
        "auth_url": ROOT["keystone"], "username": name, "password": "lab", "project_name": name,
        "user_domain_name": "Default", "project_domain_name": "Default"}} for name in users}
    if user not in clouds:
        sys.exit("lab: the users are " + ", ".join(clouds))
    import yaml
    (DIR / "clouds.yaml").write_text(yaml.safe_dump({"clouds": clouds}))
    for key, value in dict(clouds[user]["auth"], region_name="RegionOne", identity_api_version=3,
                           client_config_file=DIR / "clouds.yaml").items():
        print(f"export OS_{key.upper()}={shlex.quote(str(value))}")


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
