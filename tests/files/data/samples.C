// Writes the two files beside it, with classes that uproot cannot write: root -l -b -q samples.C
// The committed ones are from ROOT 6.40.
#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>

struct Lepton { float pt; int charge; };
struct Pair { Lepton first; Lepton second; };

void write_tree() {
  TFile file("objects.root", "recreate");
  TTree tree("Events", "");
  Lepton mu, el, tau, leaves;
  Pair pair;
  float met;
  TLorentzVector top;
  TClonesArray tracks("TVector3");
  std::vector<std::vector<float>> hits;
  TH1F histogram("histogram", "", 2, 0, 1);
  tree.Branch("mu", &mu);
  tree.Branch("el", &el);
  tree.Branch("tau.", &tau);
  tree.Branch("leaves", &leaves, "pt/F:charge/I");
  tree.Branch("pair", &pair);
  tree.Branch("met", &met);
  tree.Branch("top", &top);
  tree.Branch("tracks", &tracks);
  tree.Branch("hits", &hits);
  tree.Branch("histogram", &histogram);
  for (int event = 0; event < 2; event++) {
    mu = {10.f + event, 1};
    el = {20.f + event, -1};
    tau = {30.f + event, 1};
    leaves = {40.f + event, 1};
    pair = {el, mu};
    met = 50 + event;
    top.SetPxPyPzE(60 + event, 0, 0, 200);
    new (tracks[event]) TVector3(event + 1, 0, 0);
    hits.push_back({1, 2});
    tree.Fill();
  }
  tree.Write();
}

void write_rntuple() {
  auto model = ROOT::RNTupleModel::Create();
  auto met = model->MakeField<float>("met");
  auto mass = model->MakeField<std::optional<float>>("mass");
  auto pair = model->MakeField<std::pair<int, float>>("pair");
  model->AddField(std::make_unique<ROOT::RStreamerField>("top", "TLorentzVector"));
  auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "Events", "rntuple.root");
  for (int event = 0; event < 2; event++) {
    *met = 50 + event;
    if (event) *mass = 91;
    *pair = {event, 0.5};
    writer->Fill();
  }
}

void samples() {
  write_tree();
  write_rntuple();
}
