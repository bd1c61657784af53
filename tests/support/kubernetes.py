"""A real Kubernetes control plane on loopback. It has no node, so its pods stay Pending."""

import base64
import json
import secrets
from contextlib import ExitStack, contextmanager

import trustme
import yaml

from tests.support.redis import eventually, free_port
from tests.support.tools import run, running


class Cluster:
    def __init__(self, folder):
        homes = {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        self.env = {"KUBECONFIG": str(folder / "kubeconfig"), "KUBECACHEDIR": str(folder / "cache"), **homes}

    def kubectl(self, *arguments, **options):
        return run("kubectl", *arguments, env=self.env, **options)

    def helm(self, *arguments, **options):
        return run("helm", *arguments, env=self.env, **options)

    def apply(self, *objects, **options):
        return self.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects), **options)

    def get(self, namespace, *what):
        return json.loads(self.kubectl("get", "-n", namespace, *what, "-o", "json"))

    def secret(self, namespace, name):
        return {
            key: base64.b64decode(value).decode() for key, value in self.get(namespace, "secret", name)["data"].items()
        }

    def restricted_namespace(self, name):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})


@contextmanager
def control_plane(folder):
    authority, token, port = trustme.CA(), secrets.token_hex(16), free_port()
    leaf = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca")
    leaf.cert_chain_pems[0].write_to_path(folder / "cert")
    leaf.private_key_pem.write_to_path(folder / "key")
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "ca")}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "Config", **config}))
    (folder / "kubeconfig").chmod(0o600)
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    cluster = Cluster(folder)

    with ExitStack() as stack:

        def start(name, options):
            stack.enter_context(running(folder / f"{name}.log", name, *options.split(), cwd=folder))

        start(
            "etcd",
            f"""--data-dir etcd --unsafe-no-fsync --listen-client-urls {etcd} --advertise-client-urls {etcd}
            --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}""",
        )
        start(
            "kube-apiserver",
            f"""--etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
            --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC
            --tls-cert-file cert --tls-private-key-file key --token-auth-file tokens
            --service-account-issuer test --service-account-key-file key --service-account-signing-key-file key""",
        )
        eventually(lambda: cluster.kubectl("get", "--raw", "/readyz") == "ok", 120, ignoring=AssertionError)
        start(
            "kube-controller-manager",
            """--kubeconfig kubeconfig --secure-port 0 --leader-elect=false
            --controllers deployment,replicaset,statefulset,serviceaccount,disruption""",
        )
        yield cluster
