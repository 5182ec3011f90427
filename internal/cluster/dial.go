package cluster

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Dial returns a client whose options are the defaults, then the user's, then the overrides.
type Dial func(defaults []kgo.Opt, overrides ...kgo.Opt) (*kgo.Client, error)

// CapVersion returns an option for the request versions of an existing client, with one lowered.
func CapVersion(like *kgo.Client, key kmsg.Key, version int16) kgo.Opt {
	return CapVersions(like, version, key)
}

// CapVersions is CapVersion for several kinds of request.
func CapVersions(like *kgo.Client, version int16, keys ...kmsg.Key) kgo.Opt {
	versions := kversion.Stable()
	if chosen, _ := like.OptValue(kgo.MaxVersions).(*kversion.Versions); chosen != nil {
		versions = new(kversion.Versions)
		chosen.EachMaxKeyVersion(versions.SetMaxKeyVersion)
	}
	for _, key := range keys {
		newest, _ := versions.LookupMaxKeyVersion(key.Int16())
		versions.SetMaxKeyVersion(key.Int16(), min(newest, version))
	}
	return kgo.MaxVersions(versions)
}
