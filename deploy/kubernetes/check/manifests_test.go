// Package check holds the manifests against the API types of Kubernetes. It is a module of its own, to keep those out of
// the product's.
package check

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// stopTime is what docs/operations.md asks for beyond the drain time.
const stopTime = 25 * time.Second

func manifests(t *testing.T) string {
	text, err := os.ReadFile("../flashsale.yaml")
	require.NoError(t, err)
	return string(text)
}

func decode(t *testing.T, text string) (objects []runtime.Object, err error) {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(core.AddToScheme, apps.AddToScheme, policy.AddToScheme)
	require.NoError(t, groups.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func TestAMistakeIsRefused(t *testing.T) {
	for right, wrong := range map[string]string{"readinessProbe": "readinessprobe", "replicas: 3": "replicas: three", "policy/v1": "policy/v2"} {
		_, err := decode(t, strings.Replace(manifests(t), right, wrong, 1))
		require.Error(t, err, wrong)
	}
}

func TestTheManifestsAgree(t *testing.T) {
	objects, err := decode(t, manifests(t))
	require.NoError(t, err)
	require.Len(t, objects, 4)
	gateway, peers := objects[0].(*core.Service), objects[1].(*core.Service)
	budget, nodes := objects[2].(*policy.PodDisruptionBudget), objects[3].(*apps.StatefulSet)
	pod := nodes.Spec.Template
	node := pod.Spec.Containers[0]

	for _, selector := range []map[string]string{gateway.Spec.Selector, peers.Spec.Selector, budget.Spec.Selector.MatchLabels, nodes.Spec.Selector.MatchLabels} {
		require.Equal(t, pod.Labels, selector)
	}
	for _, port := range []intstr.IntOrString{
		gateway.Spec.Ports[0].TargetPort, peers.Spec.Ports[0].TargetPort,
		node.StartupProbe.HTTPGet.Port, node.ReadinessProbe.HTTPGet.Port, node.LivenessProbe.HTTPGet.Port,
	} {
		require.True(t, slices.ContainsFunc(node.Ports, func(p core.ContainerPort) bool { return p.Name == port.StrVal }), port.StrVal)
	}
	variables := map[string]string{}
	for _, variable := range node.Env {
		variables[variable.Name] = variable.Value
	}
	require.Equal(t, peers.Name, nodes.Spec.ServiceName)
	require.Contains(t, variables["FLASHSALE_CLUSTER_ADVERTISE"], "."+peers.Name+".")

	drainTime, err := time.ParseDuration(variables["FLASHSALE_DRAIN_TIME"])
	require.NoError(t, err)
	require.Greater(t, drainTime, time.Duration(node.ReadinessProbe.PeriodSeconds*node.ReadinessProbe.FailureThreshold)*time.Second)
	require.GreaterOrEqual(t, time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second, drainTime+stopTime)
}
