//! Scripts with one mistake each, and what real sbatch makes of them. The lab's tests hold it to that.

use Slurm::{Fails, Records, Refuses};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slurm {
    Refuses,
    /// It accepts the script, and the job fails.
    Fails,
    /// What `scontrol show job` has before the fix, and not after it.
    Records(&'static str),
}

/// The finding's id, the lines after `#!`, what Slurm does, and what it records after the fix.
type Sample = (&'static str, &'static str, Slurm, &'static str);

const NO_TIME: Slurm = Records("TimeLimit=1-00:00:00");
const HOUR: &str = "TimeLimit=01:00:00";
const NO_GPU: Slurm = Records("mem=1000M,node=1,billing=1\n");

#[rustfmt::skip]
const DIRECTIVES: &[Sample] = &[
    ("stray-word", "#SBATCH --time=1:00:00 one hour", Refuses, HOUR),
    ("stray-word", "#SBATCH --job-name=first try", Refuses, "JobName=first try"),
    ("stray-word", "#SBATCH -o my log.txt", Refuses, "StdOut=/home/user/my log.txt"),
    ("stray-word", "#SBATCH --time=1 hour", Refuses, HOUR),
    ("stray-word", "#SBATCH --mem 4 GB", Refuses, "MinMemoryNode=4G"),
    ("stray-word", "#SBATCH --mail-type=BEGIN, END", Refuses, "MailType=BEGIN,END"),
    ("stray-word", "#SBATCH --nice 5", Refuses, "Nice=5"),
    ("stray-word", "#SBATCH time=1:00:00", Refuses, HOUR),
    ("stray-word", "#SBATCH -- time=1:00:00\n#SBATCH -n 2", Refuses, HOUR),
    ("stray-word", "#SBATCH - t 1:00:00", Refuses, HOUR),
    ("stray-word", "#SBATCH -n 2 tasks -t 60", Refuses, HOUR),
    ("stray-word", "#SBATCHH -t 60", Refuses, HOUR),
    ("stray-word", "#SBATCH: -t 60", Refuses, HOUR),
    ("stray-word", "#SBATCH --\n#SBATCH -t 60", Refuses, HOUR),
    ("stray-word", "#SLURM settings follow\n#SBATCH -t 60", Refuses, HOUR),
    ("stray-word", "#PBS settings follow\n#PBS -N x", Refuses, "JobName=x"),
    ("stray-word", "#PBS -N x the name", Refuses, "JobName=x"),
    ("spaces-around-equals", "#SBATCH --time = 1:00:00", Refuses, HOUR),
    ("spaces-around-equals", "#SBATCH --time= 1:00:00 # enough", Refuses, HOUR),
    ("spaces-around-equals", "#SBATCH -t = 60", Refuses, HOUR),
    ("spaces-around-equals", "#SBATCH --job-name =x", Records("JobName==x"), "JobName=x"),
    ("unknown-option", "#SBATCH --partiton=v100", Refuses, "Partition=v100"),
    ("unknown-option", "#SBATCH --job_name x", Refuses, "JobName=x"),
    ("unknown-option", "#SBATCH --walltime=1:00:00", Refuses, HOUR),
    ("unknown-option", "#SBATCH --mpi=pmi2", Refuses, ""),
    ("unknown-option", "#SBATCH --container-image ubuntu -t 60", Refuses, HOUR),
    ("unknown-option", "#SBATCH -j oe", Refuses, ""),
    ("unknown-option", "#PBS -X", Refuses, ""),
    ("unknown-option", "#BSUB -J x -R rusage", Refuses, "JobName=x"),
    ("ambiguous-option", "#SBATCH --cpus=4", Refuses, "CPUs/Task=4"),
    ("ambiguous-option", "#SBATCH --gpu 1", Refuses, "gres/gpu=1"),
    ("removed-option", "#SBATCH --workdir=/tmp", Refuses, "WorkDir=/tmp"),
    ("removed-option", "#SBATCH --share", Refuses, ""),
    ("removed-option", "#SBATCH --mem_bind=local", Refuses, ""),
    ("removed-option", "#SBATCH --mincores=1", Refuses, ""),
    ("removed-option", "#SBATCH --minsockets=1", Refuses, ""),
    ("removed-option", "#SBATCH --minthreads=1", Refuses, ""),
    ("removed-option", "#SBATCH --checkpoint=10", Refuses, ""),
    ("removed-option", "#SBATCH --checkpoint-dir /tmp", Refuses, ""),
    ("removed-option", "#SBATCH --immediate", Refuses, ""),
    ("removed-option", "#SBATCH --jobid=1", Refuses, ""),
    ("single-dash-option", "#SBATCH -time=1:00:00", Refuses, HOUR),
    ("single-dash-option", "#SBATCH -mem 4G", Refuses, "MinMemoryNode=4G"),
    ("single-dash-option", "#SBATCH -gres=gpu:1", Refuses, "gres/gpu=1"),
    ("single-dash-option", "#SBATCH -partition=v100", Refuses, "Partition=v100"),
    ("single-dash-option", "#SBATCH -output=log", Records("/utput=log"), "StdOut=/home/user/log"),
    ("unclosed-quote", "#SBATCH --job-name=\"first try # a name", Refuses, "JobName=first try\n"),
    ("unclosed-quote", "#SBATCH --job-name=ada's", Refuses, "JobName=ada's"),
    ("unclosed-quote", "#SBATCH --job-name=x\"", Refuses, "JobName=x\n"),
    ("unclosed-quote", "#PBS -N 'x", Refuses, "JobName=x\n"),
    ("typographic-character", "#SBATCH \u{2013}time=1:00:00", Refuses, HOUR),
    ("typographic-character", "#SBATCH \u{2014}job\u{2011}name=x \u{2212}t 60", Refuses, HOUR),
    ("typographic-character", "#SBATCH -\u{2013}time=0\u{2013}1", Refuses, HOUR),
    ("typographic-character", "#SBATCH\u{a0}-t\u{a0}60", Refuses, HOUR),
    ("typographic-character", "#SBATCH -t 60\u{200b}", Refuses, HOUR),
    ("typographic-character", "#SBATCH -J \u{201c}a b\u{201d}", Refuses, "JobName=a b"),
    ("typographic-character", "#SBATCH -J \u{2018}x\u{2019}", Records("JobName=\u{2018}x"), "JobName=x"),
    ("typographic-character", "\u{a0}\n#SBATCH -t 60", NO_TIME, HOUR),
    ("typographic-character", "\u{feff}#SBATCH -n 2\n#SBATCH -t 60", NO_TIME, HOUR),
    ("typographic-character", "#PBS \u{2013}N x", Refuses, "JobName=x"),
    ("bad-time", "#SBATCH --time=1h", Refuses, HOUR),
    ("bad-time", "#SBATCH -t \"1.5 hours\"", Refuses, "TimeLimit=01:30:00"),
    ("bad-time", "#SBATCH -t 1h30m", Refuses, "TimeLimit=01:30:00"),
    ("bad-time", "#SBATCH -t 0:01:00:00", Refuses, HOUR),
    ("bad-time", "#SBATCH -t HH:MM:SS", Refuses, HOUR),
    ("bad-time", "#PBS -l walltime=0:01:00:00", Refuses, HOUR),
    ("bad-size", "#SBATCH --mem=1.5G", Refuses, "MinMemoryNode=1.50G"),
    ("bad-size", "#SBATCH --mem-per-cpu=2GiB", Refuses, "MinMemoryCPU=2G"),
    ("bad-size", "#SBATCH --mem=2,048", Refuses, "MinMemoryNode=2G"),
    ("bad-size", "#PBS -l mem=0.5gb", Refuses, "MinMemoryNode=512M"),
    ("bad-size", "#PBS -l select=1:mem=4gb:ncpus=2", Refuses, "MinCPUsNode=2 MinMemoryNode=4G"),
    ("bad-value", "#PBS -l ncpus=2,walltime=1:00:00", Refuses, HOUR),
    ("bad-value", "#SBATCH --cpus-per-task=0", Refuses, "CPUs/Task=1"),
    ("bad-value", "#SBATCH --ntasks-per-node=0", Refuses, "NtasksPerN:B:S:C=1:"),
    ("bad-value", "#SBATCH --mincpus=2.5", Refuses, "MinCPUsNode=2"),
    ("bad-value", "#SBATCH --nodes=1:ppn=4", Refuses, "NumNodes=1"),
    ("bad-value", "#SBATCH --array=1..3%2", Refuses, "ArrayTaskId=1-3%2"),
    ("bad-value", "#SBATCH --mail-type=FINISH", Refuses, "MailType=END"),
    ("bad-value", "#SBATCH --mail-type=END,FAILED", Records("MailType=END\n"), "MailType=END,FAIL"),
    ("bad-value", "#SBATCH --no-requeue=true", Refuses, "Requeue=0"),
    ("bad-value", "#SBATCH --contiguous=no", Refuses, "Contiguous=0"),
    ("bad-value", "#SBATCH -p=v100", Refuses, "Partition=v100"),
    ("bad-value", "#SBATCH -J=x", Records("JobName==x"), "JobName=x"),
    ("memory-conflict", "#SBATCH --mem=8G\n#SBATCH --mem-per-cpu=2G", Refuses, "MinMemoryCPU=2G"),
    ("memory-conflict", "#SBATCH -t 60 --mem=8G\n#SBATCH hetjob\n#SBATCH --mem-per-cpu=2G", Refuses, HOUR),
    ("late-directive", "set -e\n#SBATCH -t 60", NO_TIME, HOUR),
    ("late-directive", "#SBATCH -J x\nN=2\n\n#SBATCH -n 2\n# Time\n#SBATCH -t 60", NO_TIME, HOUR),
    ("late-directive", "cat <<END # it's a note\n#SBATCH -n 2\nEND\n#SBATCH -t 60", NO_TIME, HOUR),
    ("indented-directive", "  #SBATCH -t 60", NO_TIME, HOUR),
    ("indented-directive", "\t#SBATCH\t-t 60", NO_TIME, HOUR),
    ("misspelt-directive", "#SBTACH -t 60", NO_TIME, HOUR),
    ("misspelt-directive", "#sbatch --time=60", NO_TIME, HOUR),
    ("misspelt-directive", "#!SBATCH -t 60", NO_TIME, HOUR),
    ("misspelt-directive", "#BATCH -t 60", NO_TIME, HOUR),
    ("misspelt-directive", "SBATCH -n 2\n#SBATCH -t 60", NO_TIME, HOUR),
    ("directive-in-comment", "# One hour is enough #SBATCH -t 60", NO_TIME, HOUR),
    ("directive-in-comment", "#SBATCH -n 2#SBATCH -t 60", NO_TIME, HOUR),
    ("unexpanded-variable", "#SBATCH -o ${USER}-$SLURM_JOB_NAME.log", Records("/${USER}-$SLURM_JOB_NAME.log"), "-job.sh.log"),
    ("unexpanded-variable", "#SBATCH -o ~/log", Records("/~/log"), "StdOut=/home/user/log"),
    ("unexpanded-variable", "#SBATCH --chdir=$HOME", Records("/$HOME"), "WorkDir=/home/user\n"),
    ("unexpanded-variable", "#SBATCH --job-name=$1", Records("JobName=$1"), "JobName=job.sh"),
    ("unexpanded-variable", "#SBATCH --job-name=\"$(date +%F)\"", Records("JobName=$(date"), "JobName=job.sh"),
    ("unexpanded-variable", "#SBATCH --array=1-$N", Refuses, ""),
    ("unexpanded-variable", "#PBS -o $PBS_JOBNAME.log", Records("/$PBS_JOBNAME.log"), "/job.sh.log"),
    ("repeated-option", "#SBATCH -t 5\n#SBATCH --time=1:00:00", Records(HOUR), HOUR),
    ("repeated-option", "#SBATCH --gres=gpu:1\n#SBATCH --gres=none", NO_GPU, ""),
    ("repeated-option", "#SBATCH -x tg060\n#SBATCH -x tg071", Records("ExcNodeList=tg071\n"), "ExcNodeList=tg071\n"),
    ("empty-value", "#SBATCH --job-name\n#SBATCH --time=60", Records("JobName=--time=60"), HOUR),
    ("empty-value", "#SBATCH -J \"\"\n#SBATCH -t 60", Refuses, HOUR),
    ("empty-value", "#SBATCH -t 60 --account", Refuses, HOUR),
    ("empty-value", "#SBATCH -n 2 \"\" -t 60", NO_TIME, HOUR),
    ("empty-value", "#SBATCH --time=", Refuses, ""),
    ("empty-value", "#SBATCH --partition= # fill in", Refuses, "Partition=work"),
    ("empty-value", "#SBATCH --job-name=", Records("JobName=\n"), "JobName=job.sh"),
    ("empty-value", "#PBS -N", Refuses, ""),
    ("ambiguous-time", "#SBATCH -t 12:00", Records("TimeLimit=00:12:00"), "TimeLimit=12:00:00"),
    ("ambiguous-time", "#SBATCH -t 23:59", Records("TimeLimit=00:24:00"), "TimeLimit=23:59:00"),
    ("ambiguous-time", "#SBATCH -t 10:00 # ten hours", Records("TimeLimit=00:10:00"), "TimeLimit=10:00:00"),
    ("missing-output-folder", "#SBATCH -o logs/%j.out\n#SBATCH -e logs/%j.err", Fails, ""),
    ("missing-output-folder", "#SBATCH -D .\n#SBATCH -o \"-my logs/it's/out\"", Fails, ""),
    ("pbs-resource-dropped", "#PBS -l select=1:ngpus=2", NO_GPU, "gres/gpu=2"),
    ("pbs-resource-dropped", "#PBS -l nodes=1,gpus=1", NO_GPU, "gres/gpu=1"),
    ("pbs-resource-dropped", "#PBS -l pmem=2gb", Records("MinMemoryCPU=1000M"), "MinMemoryCPU=2G"),
    ("pbs-resource-dropped", "#PBS -l vmem=2gb", Records("MinMemoryCPU=1000M"), "MinMemoryNode=2G"),
    ("pbs-resource-dropped", "#PBS -l procs=4", Records("NumTasks=1"), "NumTasks=4"),
    ("pbs-resource-dropped", "#PBS -l place=excl,walltime=1:00:00", Records("OverSubscribe=OK"), HOUR),
    ("pbs-walltime-seconds", "#PBS -l nodes=1,walltime=3600", Records("TimeLimit=2-12:00:00"), HOUR),
    ("pbs-node-property", "#PBS -l nodes=1:v100:ppn=4", Refuses, "NumTasks=4"),
    ("pbs-overrides-sbatch", "#PBS -q a100\n#SBATCH -p v100", Records("Partition=a100"), "Partition=v100"),
    ("pbs-overrides-sbatch", "#PBS -l nodes=1,walltime=2:00:00\n#SBATCH -t 60", Records("TimeLimit=02:00:00"), HOUR),
    ("pbs-variable", "test \"$PBS_O_WORKDIR/job.sh\" -ef \"${PBS_O_WORKDIR}/job.sh\" || exit", Fails, ""),
    ("pbs-variable", "#PBS -l nodes=1:ppn=2\ngrep -c . \"$PBS_NODEFILE\" | grep -x 2 || exit\ncat \"$PBS_NODEFILE\"", Fails, ""),
];

/// As `DIRECTIVES`, but each is a whole file.
#[rustfmt::skip]
const FILES: &[Sample] = &[
    ("missing-shebang", "", Refuses, ""),
    ("missing-shebang", "#SBATCH -t 60\ntrue\n", Refuses, HOUR),
    ("missing-shebang", "\n# Mine\n#!/bin/sh\n#SBATCH -t 60\ntrue\n", Refuses, HOUR),
    ("missing-shebang", " #!/bin/sh\n#SBATCH -t 60\ntrue\n", Refuses, HOUR),
    ("missing-shebang", "!/bin/sh\n#SBATCH -t 60\ntrue\n", Refuses, HOUR),
    ("missing-shebang", "\u{feff}#!/bin/sh\n#SBATCH -t 60\ntrue\n", Refuses, HOUR),
    ("crlf-line-endings", "#!/bin/sh\r\n#SBATCH -t 60\r\n\r\ntrue\r\n", Refuses, HOUR),
    ("crlf-line-endings", "#!/bin/sh\r#SBATCH -t 60\rtrue\r", Fails, HOUR),
    ("nul-byte", "#!/bin/sh\n#SBATCH -t 60\ntrue\n\0", Refuses, HOUR),
];

pub struct Mistake {
    pub id: &'static str,
    pub script: Vec<u8>,
    pub slurm: Slurm,
    /// Empty where it is enough that Slurm accepts the script.
    #[allow(dead_code, reason = "only the lab can ask")]
    pub once_fixed: &'static str,
}

pub fn all() -> Vec<Mistake> {
    let of =
        |&(id, _, slurm, once_fixed): &Sample, script| Mistake { id, script, slurm, once_fixed };
    let utf16 =
        "\u{feff}#!/bin/sh\n#SBATCH -t 60\ntrue\n".encode_utf16().flat_map(u16::to_le_bytes);
    let files = FILES.iter().map(|sample| of(sample, sample.1.into()));
    let directives =
        DIRECTIVES.iter().map(|it| of(it, format!("#!/bin/bash\n{}\ntrue\n", it.1).into()));
    files.chain([of(&("nul-byte", "", Refuses, HOUR), utf16.collect())]).chain(directives).collect()
}

/// The lines after `#!` of scripts that are as their authors meant them.
pub const CORRECT: &[&str] = &[
    "##SBATCH -t 5\n# SBATCH -n 2\n# #SBATCH -n 3\n#xSBATCH -n 4\n###SBATCH --nonsense\n#-SBATCH -n 5",
    "# Usage:\n#sbatch --array=1-3 job.sh\n#   sbatch -t 5 job.sh\n#sbatch --wrap=hostname",
    "# For a GPU, add #SBATCH --gres=gpu:1\n# Example: #SBATCH -n 4\n# Set #SBATCH -n to the size",
    "#SBATCH -p work  #SBATCH -p v100",
    "#SBATCH\n#SBATCH # nothing yet\n#SBATCH-t5 \\\n#SBATCH -J\n#SBATCH name",
    "#SBATCH --part work --out=log -Hn2 --exclusive --nice=-5 --comment -time",
    "#SBATCH -t 60\n#SBATCH --time=1:00:00\n#SBATCH --mail-type=END\n#SBATCH --mail-type=fail,Begin",
    "#SBATCH -n 1 -J a\n#SBATCH hetjob\n#SBATCH -n 2 -J b",
    "#SBATCH --mem-per-cpu=1G\n#SBATCH hetjob\n#SBATCH --mem=1gb",
    "#SBATCH -t 10:00",
    "#SBATCH -t 24:00 # minutes",
    "#SBATCH -t 1-12:00 --array=[0-9:3]%2 -N 1-2",
    "#SBATCH -t UNLIMITED --mem=0 --array=1,2,",
    "#SBATCH -o %j/out\n#SBATCH -e /dev/null",
    "#SBATCH -D /usr\n#SBATCH -o bin/../../dev/null",
    "#SBATCH --comment='costs $HOME' -J a\\$b --export=ALL,A=~",
    "#SBATCH --comment=\"\" -J x # it's \u{201c}fine\u{201d} \u{2013} $HOME",
    "#SBATCH -J Navier\u{2013}Stokes --comment=\"1\u{2013}2, \u{201c}so\u{201d}\"",
    "cat >next.sh <<'EOF'\n#!/bin/bash\n#SBATCH -t 5\ncd $PBS_O_WORKDIR\nEOF",
    "cat <<-A <<\"B B\"\n\t#SBATCH -t 5\n\tA\n#SBATCH -t 5\nB B",
    "echo \"#!/bin/bash\n#SBATCH -t 5\n\" >next.sh\necho '\n#SBATCH -t 5'\necho \"#SBATCH -t 5\"",
    "true\n##SBATCH -t 5\n#SBATCH lines end at the first command",
    "cd ${PBS_O_WORKDIR:-$SLURM_SUBMIT_DIR}\necho ${SLURM_JOB_ID:-$PBS_JOBID} '$PBS_NP' \\$PBS_NP # $PBS_NP",
    "PBS_O_WORKDIR=$SLURM_SUBMIT_DIR\ncd $PBS_O_WORKDIR",
    "if [ -n \"$PBS_JOBID\" ]; then\n  cd $PBS_O_WORKDIR\nfi",
    "#PBS -N x\n#PBS -l nodes=1:ppn=2:gpus=1,walltime=1:00:00,mem=2gb\n#PBS -j oe\n#PBS -V\n#PBS -m abe",
    "#PBS -l nodes=tg060:ppn=2",
    "#PBS -l walltime=1:00:00,pmem=1gb,ngpus=1\n#SBATCH -t 60 --mem=1G --gpus=1",
    "#PBS -q batch -X\n#PBS -l ngpus=1\n#SBATCH --ignore-pbs -p work",
];
